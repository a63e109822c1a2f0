#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profile/call_graph.hpp"

// What to type after --focus, --hide or --thread to name one thing.
namespace sprof {

// A shell pattern, in displayable text, that matches this name.
std::string literal_pattern(std::string_view name);

struct NarrowestPattern {
  std::string pattern;
  std::vector<uint32_t> matches;  // Namesakes cannot be told apart, so there may be several.
};

// For each function, which has a node in one profile or in several: its narrowest pattern.
std::vector<NarrowestPattern> function_patterns(
    const std::vector<std::vector<const CallGraph::Node*>>& functions);

}  // namespace sprof
