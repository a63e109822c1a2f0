#pragma once

#include <unordered_set>

#include "profile/profile.hpp"

namespace sprof {

// The locations in generated code whose names are missing, or may be wrong.
struct JitDoubts {
  std::unordered_set<LocationId> unnamed;
  std::unordered_set<LocationId> listed_later;
  std::unordered_set<LocationId> guessed;
};

// Adds a note for each doubt that touches much of the profile, with what the runtime offers.
void advise_on_generated_code(Profile& profile, const JitDoubts& doubts);

}  // namespace sprof
