#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"
#include "profile/compare/diff.hpp"
#include "profile/compare/runs.hpp"
#include "profile/filter/filter.hpp"

// `diff --fail-above`: whether a change is too large, and whether its absence proves anything.
namespace sprof {

struct GateRule {
  double percent = 0;
  bool is_for_each = false;
  bool is_beyond_noise = false;
};

// For runs that are not yet filtered. An Error if there is nothing to compare. What is missing
// looks like what was saved, so it fails if finding no growth under the filter would prove nothing.
Result<> check_gate_can_pass(const std::vector<Run>& before, const std::vector<Run>& after,
                             const Filter& filter);

// If a counted measure is shown, the files in which it has no count.
std::vector<std::string> uncounted_modules(const Profile& profile);

struct GateVerdict {
  bool has_failed = false;
  // Most growth first: those that broke the rule, or else those that made the total do so.
  std::vector<const ProfileDiff::Function*> functions;
};

// An Error if the rule needs to know the noise, and nothing tells it.
GateVerdict judge(const ProfileDiff& diff, const GateRule& rule);

}  // namespace sprof
