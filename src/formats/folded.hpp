#pragma once

#include <string>
#include <string_view>

#include "profile/call_graph.hpp"

namespace sprof {

// One "root;...;leaf WEIGHT" line for each distinct stack. Time is in whole microseconds.
std::string write_folded(const CallGraph& graph);

}  // namespace sprof
