#pragma once

#include <optional>
#include <string>

#include "profile/filter/filter.hpp"

namespace sprof {

// A profile, not yet filtered, and what the user calls it.
struct GateSide {
  const Profile& profile;
  const std::string& path;
};

// Time that is missing looks like time that was saved. This gives the reason, if there is one, why
// finding no growth from `before` to `after` under the filter would prove nothing.
std::optional<std::string> why_gate_cannot_pass(GateSide before, GateSide after,
                                                const Filter& filter);

}  // namespace sprof
