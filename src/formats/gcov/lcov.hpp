#pragma once

#include <string>
#include <string_view>

#include "profile/coverage/coverage.hpp"

namespace sprof {

// lcov's tracefile, which genhtml and most coverage services read.
std::string write_lcov(const Coverage& coverage);

// Takes out what the LCOV_EXCL comments in the source's text exclude, as `lcov --capture` does.
void apply_lcov_markers(std::string_view text, SourceCoverage& source);

// lcov 2 rejects a file in which functions, lines and branches seem to disagree. This keeps every
// line that ran, and what else can be kept without calling anything run that did not.
void meet_lcov_rules(const std::string& path, SourceCoverage& source);

}  // namespace sprof
