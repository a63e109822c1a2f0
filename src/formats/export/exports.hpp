#pragma once

#include <string>

#include "profile/call_graph.hpp"
#include "profile/ranking.hpp"

// Formats that sprof only writes, for other tools to show.
namespace sprof {

std::string write_callgrind(const CallGraph& graph);
std::string write_dot(const CallGraph& graph, Ranking ranking);
std::string write_speedscope(const CallGraph& graph);

// Chrome's trace event JSON, with a track for each thread: timed calls as spans, and samples as a
// flame chart. The profile must have times.
std::string write_chrome_trace(const CallGraph& graph);

}  // namespace sprof
