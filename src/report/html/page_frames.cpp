#include "report/html/page_frames.hpp"

#include <algorithm>

#include "base/unicode.hpp"
#include "profile/activity/lock_waits.hpp"
#include "profile/python_frames.hpp"
#include "report/html/patterns.hpp"

namespace sprof {
namespace {

const char* kind_of_marker(const std::string& name) {
  switch (marker_named(name)) {
    case Marker::WaitingForCpu: return "runnable";
    case Marker::Syscall:
    case Marker::StoppedOrPaging:
    case Marker::HiddenSleep: return "waiting";
    default: return name == kWaitingForGil ? "waiting" : "marker";
  }
}

Json marker_json(const PageFrames::Function& function) {
  Json row = {{"name", displayable(function.name)},
              {"kind", kind_of_marker(function.name)},
              {"isMarker", true}};
  const Marker marker = marker_named(function.name);
  if (marker == Marker::Truncated || marker == Marker::FramesLeftOut) row["tellsOfLoss"] = true;
  return row;
}

Json code_json(const PageFrames::Function& function, const Ranking& ranking) {
  const CallGraph::Node& node = *function.nodes.back();
  const Profile& profile = function.graph->profile();
  Json row = {{"name", displayable(function.name)}, {"kind", "program"}};
  if (node.module != kNoModule) {
    const Module& module = profile.modules[node.module];
    const FrameKind kind = module.kind != FrameKind::Native ? module.kind : node.kind;
    if (!module.is_program) row["kind"] = "library";
    if (kind != FrameKind::Native) row["kind"] = name_of(kind);
    row["module"] = displayable(profile.module_name(node.module));
    row["modulePattern"] = literal_pattern(profile.module_name(node.module));
    if (!ranking.modules.empty() && !module_matches(ranking.modules, module)) {
      row["isUnlisted"] = true;
    }
  }
  if (node.source.text != function.name) row["fullName"] = displayable(node.source.text);
  if (!node.file.empty()) {
    row["place"] = displayable(node.file) + (node.line != 0 ? ":" + std::to_string(node.line) : "");
  }
  if (is_locking_code(*function.graph, node)) row["isLocking"] = true;
  return row;
}

}  // namespace

uint32_t PageFrames::function_of(const PageRun& run, CallGraph::NodeId id) {
  const CallGraph::Node& node = run.graph.nodes()[id];
  uint32_t index = 0;
  if (node.is_marker()) {
    index = marker_function(node.name);
  } else {
    const auto [entry, is_new] = function_of_key_.try_emplace(run.keys[id], functions_.size());
    if (is_new) functions_.push_back({names_[run.keys[id]]});
    index = entry->second;
  }
  Function& function = functions_[index];
  if (!node.is_gap && std::ranges::find(function.nodes, &node) == function.nodes.end()) {
    function.nodes.push_back(&node);
    function.graph = &run.graph;
  }
  return index;
}

uint32_t PageFrames::marker_function(const std::string& name) {
  const auto [entry, is_new] = function_of_marker_.try_emplace(name, functions_.size());
  if (is_new) functions_.push_back({name});
  return entry->second;
}

uint32_t PageFrames::line_of(const Line& line) {
  const auto [entry, is_new] = line_indexes_.try_emplace(line, lines_.size());
  if (is_new) lines_.push_back(line);
  return entry->second;
}

std::vector<uint32_t> PageFrames::frames_at(const PageRun& run, const Profile& profile,
                                            LocationId location) {
  const std::vector<SourceLine>& lines = profile.locations[location].lines;
  std::vector<uint32_t> frames;
  for (size_t level = lines.size(); level-- > 0;) {
    const SourceLine& line = lines[level];
    const uint32_t function = function_of(run, run.graph.node_of(line.function));
    const uint32_t index = line_of({function, profile.functions[line.function].file, line.line});
    frames.push_back(2 * index + (frames.empty() ? 0 : 1));
  }
  return frames;
}

std::vector<uint32_t> PageFrames::add_stacks(const PageRun& run, const Profile& profile) {
  std::vector<std::vector<uint32_t>> frames_of(profile.locations.size());
  std::vector<uint32_t> node_of(profile.stacks.size(), kNoParent);
  std::vector<StackId> pending;
  std::vector<uint32_t> nodes;
  nodes.reserve(profile.samples.size());
  for (const Sample& sample : profile.samples) {
    StackId stack = sample.stack;
    for (; stack != kEmptyStack && node_of[stack] == kNoParent;
         stack = profile.stacks.caller(stack)) {
      pending.push_back(stack);
    }
    uint32_t node = stack == kEmptyStack ? kNoParent : node_of[stack];
    for (; !pending.empty(); pending.pop_back()) {
      const LocationId leaf = profile.stacks.leaf(pending.back());
      if (frames_of[leaf].empty()) frames_of[leaf] = frames_at(run, profile, leaf);
      for (const uint32_t frame : frames_of[leaf]) node = push(node, frame);
      node_of[pending.back()] = node;
    }
    if (node == kNoParent) {
      node = push(node, frame_without_line(marker_function(std::string(name_of(Marker::Unknown)))));
    }
    nodes.push_back(node);
  }
  return nodes;
}

void PageFrames::order_nodes() {
  std::vector<uint32_t> sizes(tree_.size(), 1);
  for (uint32_t node = tree_.size(); node-- > 0;) {
    if (tree_[node].first != kNoParent) sizes[tree_[node].first] += sizes[node];
  }
  positions_.resize(tree_.size());
  std::vector<uint32_t> next_below(tree_.size());
  uint32_t next_root = 0;
  for (uint32_t node = 0; node < tree_.size(); ++node) {
    uint32_t& next = tree_[node].first == kNoParent ? next_root : next_below[tree_[node].first];
    positions_[node] = next;
    next_below[node] = next + 1;
    next += sizes[node];
  }
}

Json PageFrames::functions_json(const Ranking& ranking) const {
  std::vector<std::vector<const CallGraph::Node*>> nodes;
  nodes.reserve(functions_.size());
  for (const Function& function : functions_) nodes.push_back(function.nodes);
  const std::vector<NarrowestPattern> patterns = function_patterns(nodes);

  Json rows = Json::array();
  for (uint32_t id = 0; id < functions_.size(); ++id) {
    const Function& function = functions_[id];
    const bool is_marker = function.nodes.empty() || function.nodes.front()->is_marker();
    Json row = is_marker ? marker_json(function) : code_json(function, ranking);
    if (function.nodes.empty()) row["isGap"] = true;
    if (patterns[id].pattern != displayable(function.name)) row["pattern"] = patterns[id].pattern;
    if (patterns[id].matches.size() > 1) row["namesakes"] = patterns[id].matches;
    rows.push_back(std::move(row));
  }
  return rows;
}

// Each node with the number of levels to go up before it: zero if it is called by the one before.
Json PageFrames::tree_json() const {
  Numbers depths(tree_.size());
  Numbers frames(tree_.size());
  for (uint32_t node = 0; node < tree_.size(); ++node) {
    const auto [parent, frame] = tree_[node];
    depths[positions_[node]] = parent == kNoParent ? 0 : depths[positions_[parent]] + 1;
    frames[positions_[node]] = frame;
  }
  Numbers rises(tree_.size());
  for (size_t at = 1; at < rises.size(); ++at) rises[at] = depths[at - 1] + 1 - depths[at];
  return {{"rise", packed(rises)}, {"frame", packed(frames)}};
}

void PageFrames::write(Json& page, const Ranking& ranking) const {
  Json files = Json::array();
  std::map<std::string_view, size_t> file_indexes;
  const auto file_of = [&](const Line& line) -> int64_t {
    if (line.file.empty()) return -1;
    const auto [entry, is_new] = file_indexes.try_emplace(line.file, files.size());
    if (is_new) {
      const std::string_view brief = functions_[line.function].graph->short_path(line.file);
      files.push_back({{"path", displayable(line.file)}, {"shortPath", displayable(brief)}});
    }
    return static_cast<int64_t>(entry->second);
  };
  page["functions"] = functions_json(ranking);
  page["lines"] = {{"id", packed(column_of(lines_, [](auto& line) { return line.function; }))},
                   {"file", packed_changes(column_of(lines_, file_of))},
                   {"number", packed(column_of(lines_, [](auto& line) { return line.number; }))}};
  page["files"] = std::move(files);
  page["tree"] = tree_json();
}

}  // namespace sprof
