#pragma once

#include <vector>

#include "profile/call_graph.hpp"

namespace sprof {

// One function, or all the functions of one cycle.
using Component = std::vector<CallGraph::NodeId>;

// Numbers the cycles in `nodes`, and gives every component, callees before their callers.
std::vector<Component> find_cycles(std::vector<CallGraph::Node>& nodes,
                                   const std::vector<CallGraph::Edge>& edges);

}  // namespace sprof
