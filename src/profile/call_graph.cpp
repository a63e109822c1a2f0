#include "profile/call_graph.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "profile/cycles.hpp"
#include "profile/estimate.hpp"
#include "profile/jit/jit_names.hpp"
#include "profile/naming/function_names.hpp"

namespace sprof {
namespace {

void add_to(std::optional<uint64_t>& sum, uint64_t value) {
  sum = sum.value_or(0) + value;
}

}  // namespace

CallGraph::CallGraph(const Profile& profile, GraphOptions options)
    : profile_(profile),
      inline_frames_(options.inline_frames.value_or(!profile.has_calls()) && !is_estimate()),
      totals_(totals_of(profile)) {
  identify_functions();
  identify_generated_functions();
  add_stacks();
  add_calls();
  add_instructions();
  for (EdgeId edge = 0; edge < edges_.size(); ++edge) {
    nodes_[edges_[edge].caller].callees.push_back(edge);
    nodes_[edges_[edge].callee].callers.push_back(edge);
  }
  const std::vector<Component> components = find_cycles(nodes_, edges_);
  if (is_estimate()) {
    share_time_by_calls(components, nodes_, edges_);
    tree_ = estimated_tree(components, nodes_, edges_);
  }

  const auto heavier = [&](EdgeId a, EdgeId b) {
    return std::tie(edges_[b].cost.weight, edges_[b].calls, a) <
           std::tie(edges_[a].cost.weight, edges_[a].calls, b);
  };
  for (Node& node : nodes_) {
    std::sort(node.callers.begin(), node.callers.end(), heavier);
    std::sort(node.callees.begin(), node.callees.end(), heavier);
  }
  choose_names(options.full_names);
}

void CallGraph::identify_functions() {
  using Name = std::string_view;
  std::map<std::tuple<ModuleId, uint64_t, Name>, NodeId> by_start;
  std::map<std::tuple<ModuleId, uint32_t, Name, Name>, NodeId> by_source;
  const std::vector<FunctionName> names = function_names(profile_);
  node_of_function_.resize(profile_.functions.size());
  // Functions with an address come first, so that their inlined copies can join them.
  for (const bool has_start : {true, false}) {
    for (FunctionId id = 0; id < profile_.functions.size(); ++id) {
      const Function& function = profile_.functions[id];
      if (function.kind == FrameKind::Jit) continue;
      if ((function.start != ElfAddress()) != has_start) continue;
      const FunctionName& name = names[id];
      auto node = static_cast<NodeId>(nodes_.size());
      if (has_start) {
        node = by_start.try_emplace({function.module, function.start.value, function.name}, node)
                   .first->second;
      }
      const Name file = function.start_line != 0 ? Name(function.file) : Name();
      const auto namesake = by_source.try_emplace(
          {function.module, function.start_line, name.source.text, file}, node);
      if (!has_start) node = namesake.first->second;
      if (node == nodes_.size()) {
        nodes_.push_back({.full_name = name.demangled,
                          .system_name = function.system_name,
                          .module = function.module,
                          .file = function.file,
                          .line = function.start_line,
                          .start = function.start,
                          .kind = function.kind,
                          .source = name.source});
      } else if (nodes_[node].file.empty()) {
        nodes_[node].file = function.file;
        nodes_[node].line = function.start_line;
      }
      nodes_[node].has_recorded_name |= name.is_recorded;
      if (name.demangled != nodes_[node].full_name) nodes_[node].inlined_name = name.demangled;
      node_of_function_[id] = node;
    }
  }
}

// Every compiled copy has its own address, and every process its own module, so only names count.
void CallGraph::identify_generated_functions() {
  std::unordered_map<std::string, NodeId> by_name;
  for (FunctionId id = 0; id < profile_.functions.size(); ++id) {
    const Function& function = profile_.functions[id];
    if (function.kind != FrameKind::Jit) continue;
    const auto [entry, is_new] =
        by_name.try_emplace(name_without_tier(function.name), static_cast<NodeId>(nodes_.size()));
    const auto& [name, node] = *entry;
    if (is_new) {
      nodes_.push_back({.full_name = name,
                        .system_name = name,
                        .module = function.module,
                        .kind = function.kind,
                        .source = {name}});
    }
    // An entry without a first line may be that of code that was inlined from another file.
    if (nodes_[node].file.empty() || function.start_line != 0) {
      nodes_[node].file = function.file;
      nodes_[node].line = function.start_line;
    }
    node_of_function_[id] = node;
  }
}

void CallGraph::add_stacks() {
  tree_ = FrameTree(profile_, [&](LocationId location, std::vector<NodeId>& keys) {
    const std::vector<SourceLine>& lines = profile_.locations[location].lines;
    for (size_t level = lines.size(); level-- > 0;) {
      keys.push_back(node_of(lines[level].function));
      if (!inline_frames_) break;
    }
  });
  std::map<std::string_view, NodeId> gap_nodes;  // A sum has a gap of each name for each label set.
  for (const Gap& gap : profile_.gaps) {
    if (profile_.weight_of(gap) == 0) continue;
    const auto [entry, is_new] = gap_nodes.try_emplace(gap.name, nodes_.size());
    if (is_new) {
      nodes_.push_back(
          {.full_name = gap.name, .kind = FrameKind::Marker, .is_gap = true, .source = {gap.name}});
    }
    tree_.charge(tree_.add(FrameTree::kTop, entry->second), {profile_.weight_of(gap)});
  }
  tree_.finish();

  const std::vector<FrameTree::KeyCost> costs = tree_.costs_by_key(nodes_.size());
  for (NodeId node = 0; node < nodes_.size(); ++node) {
    nodes_[node].self = costs[node].self;
    nodes_[node].total = is_estimate() ? costs[node].self : costs[node].total;
  }
  if (is_estimate()) return;

  std::vector<uint32_t> edge_into(tree_.size());  // One more than the edge's id; zero for a root.
  for (FrameTree::NodeId node = 0; node < tree_.size(); ++node) {
    if (tree_.parent(node) == FrameTree::kTop) continue;
    const Edge& edge = edge_between(tree_.key(tree_.parent(node)), tree_.key(node));
    edge_into[node] = static_cast<uint32_t>(&edge - edges_.data()) + 1;
  }
  const std::vector<bool> counts = tree_.outermost([&](auto node) { return edge_into[node]; });
  for (FrameTree::NodeId node = 0; node < tree_.size(); ++node) {
    if (counts[node] && edge_into[node] != 0) edges_[edge_into[node] - 1].cost += tree_.total(node);
  }
}

void CallGraph::add_calls() {
  for (const ProbedFunction& function : profile_.probed_functions) {
    Node& node = nodes_[node_at(function.entry)];
    add_to(node.calls, function.calls);
    if (!function.timing) continue;
    if (!node.timing) node.timing = ProbedFunction::Timing();
    *node.timing += *function.timing;
  }
  std::vector<bool> is_probed(nodes_.size());
  for (NodeId node = 0; node < nodes_.size(); ++node) is_probed[node] = !!nodes_[node].calls;
  for (const Arc& arc : profile_.arcs) {
    Edge& edge = edge_between(innermost_at(arc.call_site), node_at(arc.callee));
    add_to(edge.calls, arc.calls);
    if (arc.timed_cycles) add_to(edge.timed_cycles, *arc.timed_cycles);
    if (!is_probed[edge.callee]) add_to(nodes_[edge.callee].calls, arc.calls);
    if (edge.caller == edge.callee) nodes_[edge.callee].recursive_calls += arc.calls;
  }
}

void CallGraph::add_instructions() {
  profile_.for_each_executed([&](LocationId location, uint64_t count) {
    add_to(nodes_[innermost_at(location)].instructions, count);
  });
}

CallGraph::Edge& CallGraph::edge_between(NodeId caller, NodeId callee) {
  const EdgeId edge = edge_ids_.intern(caller, callee);
  if (edge == edges_.size()) edges_.push_back({caller, callee});
  return edges_[edge];
}

CallGraph::NodeId CallGraph::node_at(LocationId location) const {
  return node_of(profile_.locations[location].lines.back().function);
}

CallGraph::NodeId CallGraph::innermost_at(LocationId location) const {
  if (!inline_frames_) return node_at(location);
  return node_of(profile_.locations[location].lines.front().function);
}

double CallGraph::seconds_of_cycles(uint64_t cycles) const {
  const double rate = profile_.recording.cycles_per_second;
  return rate > 0 ? static_cast<double>(cycles) / rate : 0;
}

std::string_view CallGraph::short_path(std::string_view file) const {
  if (!short_paths_) short_paths_.emplace(profile_.functions);
  return short_paths_->of(file);
}

}  // namespace sprof
