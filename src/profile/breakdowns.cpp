#include "profile/breakdowns.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace sprof {

LineCosts line_costs(const CallGraph& graph, bool inline_frames) {
  const Profile& profile = graph.profile();
  LineCosts result;
  std::map<std::tuple<CallGraph::NodeId, uint32_t, std::string_view>, uint32_t> indexes;
  const auto index_of = [&](const SourceLine& source) {
    const LineCost line{graph.node_of(source.function), profile.functions[source.function].file,
                        source.line};
    const auto [entry, is_new] =
        indexes.try_emplace({line.function, line.line, line.file}, result.lines.size());
    if (is_new) result.lines.push_back(line);
    return entry->second;
  };

  result.tree = FrameTree(profile, [&](LocationId location, std::vector<uint32_t>& keys) {
    const std::vector<SourceLine>& lines = profile.locations[location].lines;
    for (size_t level = lines.size(); level-- > 0;) {
      keys.push_back(index_of(lines[level]));
      if (!inline_frames) break;
    }
  });
  result.tree.finish();
  const std::vector<FrameTree::KeyCost> costs = result.tree.costs_by_key(result.lines.size());
  for (size_t index = 0; index < costs.size(); ++index) {
    result.lines[index].self = costs[index].self;
    result.lines[index].total = costs[index].total;
  }
  for (const Arc& arc : profile.arcs) {
    const std::vector<SourceLine>& lines = profile.locations[arc.call_site].lines;
    result.line_of_arc.push_back(index_of(inline_frames ? lines.front() : lines.back()));
    std::optional<uint64_t>& calls = result.lines[result.line_of_arc.back()].calls;
    calls = calls.value_or(0) + arc.calls;
  }
  profile.for_each_executed([&](LocationId location, uint64_t count) {
    const std::vector<SourceLine>& lines = profile.locations[location].lines;
    const uint32_t index = index_of(inline_frames ? lines.front() : lines.back());
    result.lines[index].instructions = result.lines[index].instructions.value_or(0) + count;
  });
  return result;
}

std::vector<LineCost> ranked_lines(const CallGraph& graph, const Ranking& ranking) {
  const std::vector<CallGraph::Node>& nodes = graph.nodes();
  std::vector<LineCost> lines = line_costs(graph).lines;
  std::erase_if(lines, [&](const LineCost& line) {
    const ModuleId module = nodes[line.function].module;
    if (module == kNoModule) return line.self.empty() && line.file.empty();
    return !ranking.modules.empty() &&
           !module_matches(ranking.modules, graph.profile().modules[module]);
  });
  for (CallGraph::NodeId node = 0; node < nodes.size(); ++node) {
    if (nodes[node].is_gap) lines.push_back({node, "", 0, nodes[node].self, nodes[node].total});
  }
  const SortKey sort = ranking.sort.value_or(SortKey::Self);
  const auto rank = [&](const LineCost& line) {
    const auto calls = static_cast<int64_t>(line.calls.value_or(0));
    switch (sort) {
      case SortKey::Self:
        return std::tuple(line.self.weight, line.total.weight,
                          line.instructions ? static_cast<int64_t>(*line.instructions) : calls);
      case SortKey::Total: return std::tuple(line.total.weight, line.self.weight, calls);
      case SortKey::Calls: return std::tuple(calls, line.self.weight, line.total.weight);
      case SortKey::Name: break;
    }
    return std::tuple<int64_t, int64_t, int64_t>();
  };
  std::stable_sort(lines.begin(), lines.end(), [&](const LineCost& a, const LineCost& b) {
    if (rank(a) != rank(b)) return rank(a) > rank(b);
    return std::tie(a.file, a.line) < std::tie(b.file, b.line);
  });
  return lines;
}

std::vector<ThreadCost> thread_costs(const CallGraph& graph) {
  const Profile& profile = graph.profile();
  std::vector<ThreadCost> threads(profile.threads.size());
  std::vector<int64_t> hottest_weights(threads.size(), -1);
  PairTable leaves;
  std::vector<int64_t> leaf_weights;
  for (const Sample& sample : profile.samples) {
    if (sample.stack == kEmptyStack) continue;
    ThreadCost& thread = threads[sample.thread];
    thread.thread = sample.thread;
    thread.cost += cost_of(profile, sample);
    const CallGraph::NodeId function = graph.leaf_of(sample.stack);
    const uint32_t leaf = leaves.intern(sample.thread, function);
    leaf_weights.resize(leaves.size());
    leaf_weights[leaf] += profile.weight_of(sample);
    if (leaf_weights[leaf] > hottest_weights[sample.thread]) {
      hottest_weights[sample.thread] = leaf_weights[leaf];
      thread.hottest = function;
    }
  }
  std::erase_if(threads, [](const ThreadCost& thread) { return thread.cost.empty(); });
  std::stable_sort(threads.begin(), threads.end(), [](const ThreadCost& a, const ThreadCost& b) {
    return a.cost.weight > b.cost.weight;
  });
  return threads;
}

std::vector<StackSet> stacks_by_thread(const CallGraph& graph) {
  const Profile& profile = graph.profile();
  const FrameTree& tree = graph.tree();
  std::vector<StackSet> sets;
  // An estimated tree is not made of the threads' stacks.
  StackSet rest{graph.is_estimate() ? "all (estimated)" : "not sampled"};
  if (!graph.is_estimate()) {
    std::vector<size_t> set_of_thread(profile.threads.size());
    for (const ThreadCost& thread : thread_costs(graph)) {
      set_of_thread[thread.thread] = sets.size();
      sets.push_back({thread_title(profile.threads[thread.thread])});
    }
    for (const Sample& sample : profile.samples) {
      if (sample.stack == kEmptyStack || profile.weight_of(sample) == 0) continue;
      sets[set_of_thread[sample.thread]].stacks.emplace_back(tree.node_of(sample.stack),
                                                             profile.weight_of(sample));
    }
  }
  for (FrameTree::NodeId node = 0; node < tree.size(); ++node) {
    if (tree.self(node).weight > 0 &&
        (graph.is_estimate() || graph.nodes()[tree.key(node)].is_gap)) {
      rest.stacks.emplace_back(node, tree.self(node).weight);
    }
  }
  if (!rest.stacks.empty()) sets.push_back(std::move(rest));
  return sets;
}

std::vector<FrameTree::KeyCost> location_costs(const Profile& profile) {
  FrameTree tree(profile, [](LocationId location, auto& keys) { keys.push_back(location); });
  tree.finish();
  return tree.costs_by_key(profile.locations.size());
}

const std::string& name_to_show(const ProfiledThread& thread) {
  const bool has_own_name = !thread.name.empty() && thread.name != thread.process_name;
  if (has_own_name) return thread.name;
  return thread.process_title.empty() ? thread.process_name : thread.process_title;
}

std::string thread_title(const ProfiledThread& thread) {
  std::string title = name_to_show(thread);
  if (thread.tid != 0) title += " " + std::to_string(thread.tid);
  title += label_text(thread.labels);
  return title.empty() ? "all" : title.substr(title.starts_with(' ') ? 1 : 0);
}

std::string label_text(const Labels& labels) {
  std::string text;
  for (const auto& [key, value] : labels) text += fmt::format(" [{}={}]", key, value);
  return text;
}

}  // namespace sprof
