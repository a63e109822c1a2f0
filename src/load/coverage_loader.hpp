#pragma once

#include <chrono>
#include <set>
#include <string>
#include <vector>

#include "profile/coverage/coverage.hpp"

namespace sprof {

// Whether any of these is coverage: a directory, or a gcda or gcno file.
bool names_coverage(const std::vector<std::string>& paths);

struct LoadedCoverage {
  Coverage coverage;
  std::set<std::string> caveats;
  std::chrono::system_clock::time_point written;  // Source that is newer may not match.
};

LoadedCoverage load_coverage(const std::vector<std::string>& paths);

}  // namespace sprof
