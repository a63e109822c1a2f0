#pragma once

#include <string>

#include "profile/compare/diff.hpp"
#include "profile/units.hpp"

// What changed, in the same words for every view of a diff.
namespace sprof {

constexpr const char* kIncompleteDiff =
    "incomplete: a recording lacks part of its run, and what it lacks looks like a change";

// Prints changes in the unit of both profiles.
class ChangeFormat {
 public:
  explicit ChangeFormat(const ProfileDiff& diff);

  std::string amount(int64_t weight) const { return format_.amount(weight); }
  std::string difference(const Change& change) const;  // "+0.310s".
  std::string relative(const Change& change) const;    // "+25.0%", "new" or "gone".
  std::string verdict(const Change& change) const;     // "slower", "faster", "noise" or nothing.
  std::string whole() const;                           // One line on the two totals.

 private:
  const ProfileDiff& diff_;
  WeightFormat format_;
};

}  // namespace sprof
