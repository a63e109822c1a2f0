#pragma once

#include <optional>
#include <string>

#include "base/result.hpp"
#include "profile/filter/filter.hpp"

namespace sprof {

// Fails if the profile cannot say which of its time was in `state`, with how to record one that
// can.
Result<> check_state_is_known(const Profile& profile, StateFilter state);

inline std::optional<std::string> why_state_is_unknown(const Profile& profile,
                                                       const std::string& state) {
  const Result<> known = check_state_is_known(profile, Filter{.state = state}.wanted_state());
  return known ? std::nullopt : std::optional(known.reason());
}

// Why the filter keeps nothing of the profile, and what to try instead.
std::string why_nothing_matches(const Profile& profile, const Filter& filter);

}  // namespace sprof
