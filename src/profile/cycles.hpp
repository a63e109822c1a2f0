#pragma once

#include <vector>

#include "profile/call_graph.hpp"

namespace sprof {

// One function, or all the functions of one cycle.
using Component = std::vector<CallGraph::NodeId>;

// Numbers the cycles in `nodes`, and gives every component, callees before their callers.
std::vector<Component> find_cycles(std::vector<CallGraph::Node>& nodes,
                                   const std::vector<CallGraph::Edge>& edges);

// gprof's estimate of total times: callers share a function's time in proportion to their calls,
// and a cycle passes on its time as one function.
void share_time_by_calls(const std::vector<Component>& components,
                         std::vector<CallGraph::Node>& nodes, std::vector<CallGraph::Edge>& edges);

}  // namespace sprof
