#pragma once

#include <optional>
#include <string>

#include "profile/filter/filter.hpp"

namespace sprof {

// Nothing if the profile can say which of its time was in `state`, a value of --state. Otherwise,
// how to record one that can.
std::optional<std::string> why_state_is_unknown(const Profile& profile, const std::string& state);

// Why the filter keeps nothing of the profile, and what to try instead.
std::string why_nothing_matches(const Profile& profile, const Filter& filter);

}  // namespace sprof
