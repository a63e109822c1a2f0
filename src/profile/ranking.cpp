#include "profile/ranking.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace sprof {
namespace {

// What a function is ranked by, most important first. Measured times and counts order the
// functions that no sample tells apart.
std::array<uint64_t, 5> rank_of(const CallGraph::Node& node, SortKey key) {
  const auto self = static_cast<uint64_t>(node.self.weight);
  const auto total = static_cast<uint64_t>(node.total.weight);
  const uint64_t calls = node.calls.value_or(0);
  static const ProbedFunction::Timing kNotTimed;
  const ProbedFunction::Timing& timing = node.timing ? *node.timing : kNotTimed;
  switch (key) {
    case SortKey::Self:
      return {self, self > 0 ? 0 : total, timing.self_cycles, node.instructions.value_or(0), calls};
    case SortKey::Total: return {total, timing.total_cycles, ~self, calls};
    case SortKey::Calls: return {calls, self, total};
    case SortKey::Name: break;
  }
  return {};
}

}  // namespace

bool module_matches(const std::vector<std::string>& globs, const Module& module) {
  const std::string name(file_name(module.path));
  return std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
    return spelling_matches(glob, name) || glob_matches(glob, module.path);
  });
}

RankedFunctions rank_functions(const CallGraph& graph, const Ranking& ranking,
                               SortKey default_sort) {
  const std::vector<CallGraph::Node>& nodes = graph.nodes();
  std::vector<bool> is_listed;
  for (const Module& module : graph.profile().modules) {
    is_listed.push_back(module_matches(ranking.modules, module));
  }
  RankedFunctions ranked;
  std::vector<std::array<uint64_t, 5>> ranks;
  for (CallGraph::NodeId id = 0; id < nodes.size(); ++id) {
    const CallGraph::Node& node = nodes[id];
    ranks.push_back(rank_of(node, ranking.sort.value_or(default_sort)));
    const bool is_wanted = node.module == kNoModule ? !node.self.empty() : is_listed[node.module];
    if (node.is_in_use() && (ranking.modules.empty() || is_wanted)) ranked.nodes.push_back(id);
  }
  std::stable_sort(ranked.nodes.begin(), ranked.nodes.end(), [&](auto a, auto b) {
    return ranks[a] != ranks[b] ? ranks[a] > ranks[b] : nodes[a].name < nodes[b].name;
  });
  ranked.omitted = keep_top(ranked.nodes, ranking.top);
  return ranked;
}

}  // namespace sprof
