#pragma once

#include <string_view>

namespace sprof {

constexpr std::string_view kPerfReportHeading = "# Samples: ";

// An Error that names the format and its converter, if this is a profile that sprof does not read.
void refuse_other_tools_text(std::string_view text);

// Goes by the first bytes alone, so it takes no binary profile for one.
void refuse_legacy_pprof(std::string_view bytes);

}  // namespace sprof
