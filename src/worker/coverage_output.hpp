#pragma once

#include <string>

#include "coverage/coverage_instrument.hpp"

namespace sprof {

// Makes the directory `path`, and has `request` save its gcov files there. An empty version stands
// for the installed gcov's; a wrong one is a UsageError.
void write_coverage_to(CoverageRequest& request, const std::string& path,
                       const std::string& gcov_version);

}  // namespace sprof
