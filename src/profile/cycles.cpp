#include "profile/cycles.hpp"

#include <algorithm>

namespace sprof {

// Tarjan's algorithm, with its own stack: call chains can be deeper than ours.
std::vector<Component> find_cycles(std::vector<CallGraph::Node>& nodes,
                                   const std::vector<CallGraph::Edge>& edges) {
  constexpr uint32_t kUnseen = 0;
  constexpr uint32_t kPlaced = UINT32_MAX;
  struct Visit {
    CallGraph::NodeId node;
    uint32_t order;
    size_t next_callee = 0;
  };
  std::vector<uint32_t> lowest(nodes.size(), kUnseen);
  std::vector<Visit> visits;
  Component unplaced;
  std::vector<Component> components;
  uint32_t order = 0;
  const auto enter = [&](CallGraph::NodeId node) {
    lowest[node] = ++order;
    visits.push_back({node, order});
    unplaced.push_back(node);
  };

  for (CallGraph::NodeId root = 0; root < nodes.size(); ++root) {
    if (lowest[root] == kUnseen) enter(root);
    while (!visits.empty()) {
      Visit& visit = visits.back();
      if (visit.next_callee < nodes[visit.node].callees.size()) {
        const CallGraph::NodeId callee = edges[nodes[visit.node].callees[visit.next_callee]].callee;
        if (lowest[callee] == kUnseen) {
          enter(callee);
        } else {
          lowest[visit.node] = std::min(lowest[visit.node], lowest[callee]);
          ++visit.next_callee;
        }
        continue;
      }
      if (lowest[visit.node] == visit.order) {
        const auto first = std::find(unplaced.rbegin(), unplaced.rend(), visit.node).base() - 1;
        components.emplace_back(first, unplaced.end());
        unplaced.erase(first, unplaced.end());
        for (const CallGraph::NodeId member : components.back()) lowest[member] = kPlaced;
      }
      visits.pop_back();
    }
  }

  unsigned cycle = 0;
  for (size_t index = components.size(); index-- > 0;) {
    if (components[index].size() < 2) continue;
    ++cycle;
    for (const CallGraph::NodeId member : components[index]) nodes[member].cycle = cycle;
  }
  return components;
}

}  // namespace sprof
