#pragma once

#include <string>
#include <vector>

#include "cmd/view_options.hpp"

namespace sprof {

// Whether `report` was given coverage: a directory, or a gcda or gcno file.
bool names_coverage(const std::vector<std::string>& paths);

void report_coverage(const std::vector<std::string>& paths, const ViewOptions& view,
                     const std::vector<std::string>& annotate,
                     const std::vector<std::string>& source_map);

}  // namespace sprof
