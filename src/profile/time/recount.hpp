#pragma once

#include <optional>
#include <vector>

#include "profile/profile.hpp"

// Working out again, from single calls, what the recorder had added up for the whole run. The calls
// are in the order of kept_calls().
namespace sprof {

// Adds to the slow calls all that are at least `slower_than`, or else each function's slowest.
void add_slowest_of(const std::vector<Span>& calls, std::optional<nanoseconds> slower_than,
                    Profile& profile);

// Leaves only the timed functions, with the figures of their calls that lie wholly within `range`.
void recount_calls(const std::vector<Span>& calls, TimeRange range, Profile& profile);

}  // namespace sprof
