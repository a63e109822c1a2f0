#pragma once

#include <set>
#include <string>

#include "profile/call_graph.hpp"

namespace sprof {

// The names, without wildcards, that name_matches() takes for this function. An index of these
// finds namesakes, where asking it about every pair of functions would take minutes.
std::set<std::string> spellings_of(const CallGraph::Node& node);

}  // namespace sprof
