#pragma once

#include <string>

#include "profile/coverage.hpp"

namespace sprof {

// lcov's tracefile, which genhtml and most coverage services read.
std::string write_lcov(const Coverage& coverage);

}  // namespace sprof
