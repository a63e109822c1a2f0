#pragma once

#include <string>
#include <vector>

#include "profile/call_graph.hpp"

// What to offer for a pattern that matches nothing: "'a', 'b' or 'c'", or else an empty string.
namespace sprof {

// The first few names that contain the pattern's text, in any case.
std::string similar_names(const std::vector<std::string>& names, const std::string& glob);

std::string similar_functions(const CallGraph& graph, const std::string& glob);  // Heaviest first.

// The first few distinct names, whatever they are.
std::string some_names(const std::vector<std::string>& names);

}  // namespace sprof
