#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/text/text_view.hpp"

// Views of single calls and of what threads did meanwhile. Each takes the `unfiltered` graph as
// well, since a lock's holder is seldom among the threads or calls that a filter keeps.
namespace sprof {

// The functions whose calls' lengths are known: by their timed total, unless sorted otherwise.
std::vector<CallGraph::NodeId> rank_timed_functions(const CallGraph& graph, Ranking ranking);

// The spread of call lengths for those of `nodes` that were timed. Empty if none was.
TextTable durations_table(const TextView& view, const std::vector<CallGraph::NodeId>& nodes);

// `least` is the length that the user asked for with --slower-than.
std::string slowest_view(const TextView& view, const CallGraph& unfiltered,
                         std::optional<nanoseconds> least);

// Empty unless the holder of some lock is known.
std::string lock_waits_view(const TextView& view, const CallGraph& unfiltered);

}  // namespace sprof
