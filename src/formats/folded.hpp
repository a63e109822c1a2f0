#pragma once

#include <string>
#include <string_view>

#include "profile/call_graph.hpp"
#include "profile/compare/diff.hpp"

namespace sprof {

// One "root;...;leaf WEIGHT" line for each distinct stack. Time is in whole microseconds.
std::string write_folded(const CallGraph& graph);

// The same with two weights a line, before and after, as flamegraph.pl takes them.
std::string write_folded(const ProfileDiff& diff);

// Weights are microseconds, or samples taken at `rate` a second when that is not zero.
// A line of any other form is an Error. So is text with two weights a line, unless `column` is
// "before", "after", or "single" to take the first of them as part of a name.
Profile read_folded(std::string_view text, double rate = 0, std::string_view column = "");

bool has_two_folded_weights(std::string_view text);  // On every line.

}  // namespace sprof
