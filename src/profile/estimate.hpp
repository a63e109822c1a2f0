#pragma once

#include <vector>

#include "profile/call_graph.hpp"
#include "profile/cycles.hpp"

// What can be said about callers when there are call counts but no stacks.
namespace sprof {

// gprof's estimate of total times: callers share a function's time in proportion to their calls,
// and a cycle passes on its time as one function.
void share_time_by_calls(const std::vector<Component>& components,
                         std::vector<CallGraph::Node>& nodes, std::vector<CallGraph::Edge>& edges);

// The stacks that those shares imply. A cycle is drawn as its entry calling its other members.
FrameTree estimated_tree(const std::vector<Component>& components,
                         const std::vector<CallGraph::Node>& nodes,
                         const std::vector<CallGraph::Edge>& edges);

}  // namespace sprof
