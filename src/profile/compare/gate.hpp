#pragma once

#include <optional>
#include <string>

#include "base/result.hpp"
#include "profile/filter/filter.hpp"

namespace sprof {

// A profile, not yet filtered, and what the user calls it.
struct GateSide {
  const Profile& profile;
  const std::string& path;
};

// Time that is missing looks like time that was saved. This fails if finding no growth from
// `before` to `after` under the filter would prove nothing.
Result<> check_gate_can_pass(GateSide before, GateSide after, const Filter& filter);

inline std::optional<std::string> why_gate_cannot_pass(GateSide before, GateSide after,
                                                       const Filter& filter) {
  const Result<> can_pass = check_gate_can_pass(before, after, filter);
  return can_pass ? std::nullopt : std::optional(can_pass.reason());
}

}  // namespace sprof
