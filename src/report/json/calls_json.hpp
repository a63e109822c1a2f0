#pragma once

#include <string>

#include "profile/call_graph.hpp"

// Tables of the JSON report.
namespace sprof {

// What the holders of locks did comes from the `unfiltered` graph. A `top` of zero lists all.
void append_slow_calls_json(std::string& text, const CallGraph& graph, const CallGraph& unfiltered,
                            size_t top);

void append_lock_waits_json(std::string& text, const CallGraph& graph);

}  // namespace sprof
