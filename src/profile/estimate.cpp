#include "profile/estimate.hpp"

#include <cmath>

namespace sprof {
namespace {

// The paths through a graph can be countless, so branches lighter than this share of the profile
// end where they begin.
constexpr double kLightestBranch = 1e-5;

}  // namespace

void share_time_by_calls(const std::vector<Component>& components,
                         std::vector<CallGraph::Node>& nodes, std::vector<CallGraph::Edge>& edges) {
  for (const Component& component : components) {
    double weight = 0;
    double calls = 0;
    std::vector<CallGraph::EdgeId> entries;
    for (const CallGraph::NodeId member : component) {
      weight += static_cast<double>(nodes[member].total.weight);
      for (const CallGraph::EdgeId edge : nodes[member].callers) {
        const CallGraph::NodeId caller = edges[edge].caller;
        const bool shares_cycle =
            nodes[member].cycle != 0 && nodes[caller].cycle == nodes[member].cycle;
        if (caller == member || shares_cycle) continue;
        entries.push_back(edge);
        calls += static_cast<double>(edges[edge].calls.value_or(0));
      }
    }
    if (calls == 0) continue;
    for (const CallGraph::EdgeId entry : entries) {
      CallGraph::Edge& edge = edges[entry];
      edge.cost.weight = std::llround(weight * static_cast<double>(edge.calls.value_or(0)) / calls);
      nodes[edge.caller].total.weight += edge.cost.weight;
    }
  }
}

FrameTree estimated_tree(const std::vector<Component>& components,
                         const std::vector<CallGraph::Node>& nodes,
                         const std::vector<CallGraph::Edge>& edges) {
  struct Branch {
    FrameTree::NodeId parent;
    CallGraph::NodeId entry;
    double weight;
  };
  std::vector<size_t> component_of(nodes.size());
  std::vector<double> weights(components.size());
  std::vector<Branch> pending;
  double whole = 0;
  for (size_t index = 0; index < components.size(); ++index) {
    bool is_called = false;
    for (const CallGraph::NodeId member : components[index]) {
      component_of[member] = index;
      weights[index] += static_cast<double>(nodes[member].total.weight);
      whole += static_cast<double>(nodes[member].self.weight);
      for (const CallGraph::EdgeId edge : nodes[member].callers) {
        is_called |= edges[edge].cost.weight > 0;
      }
    }
    if (is_called || weights[index] == 0) continue;
    pending.push_back({FrameTree::kTop, components[index].front(), weights[index]});
  }

  FrameTree tree;
  while (!pending.empty()) {
    const Branch branch = pending.back();
    pending.pop_back();
    const FrameTree::NodeId entry = tree.add(branch.parent, branch.entry);
    if (branch.weight < whole * kLightestBranch) {
      tree.charge(entry, {std::llround(branch.weight)});
      continue;
    }
    const size_t component = component_of[branch.entry];
    const auto part = [&](const Cost& cost) {
      return static_cast<double>(cost.weight) * branch.weight / weights[component];
    };
    for (const CallGraph::NodeId member : components[component]) {
      if (member != branch.entry && nodes[member].total.weight == 0) continue;
      const FrameTree::NodeId frame = member == branch.entry ? entry : tree.add(entry, member);
      tree.charge(frame, {std::llround(part(nodes[member].self))});
      for (const CallGraph::EdgeId id : nodes[member].callees) {
        const CallGraph::Edge& edge = edges[id];
        if (edge.cost.weight > 0) pending.push_back({frame, edge.callee, part(edge.cost)});
      }
    }
  }
  tree.finish();
  return tree;
}

}  // namespace sprof
