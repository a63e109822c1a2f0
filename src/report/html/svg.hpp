#pragma once

#include <string>

#include "profile/call_graph.hpp"
#include "profile/compare/diff.hpp"

// Flame graphs as standalone pictures, without script. Hovering over a frame gives its figures.
namespace sprof {

std::string flame_graph_svg(const CallGraph& graph);
std::string differential_flame_graph_svg(const ProfileDiff& diff);

}  // namespace sprof
