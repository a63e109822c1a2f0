#pragma once

#include <string>

#include "profile/call_graph.hpp"

namespace sprof {

// Chrome's trace event JSON, with a track for each thread: timed calls as spans, and samples as a
// flame chart. The profile must have times.
std::string write_chrome_trace(const CallGraph& graph);

}  // namespace sprof
