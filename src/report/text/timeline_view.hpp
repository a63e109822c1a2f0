#pragma once

#include <optional>
#include <string>

#include "report/text/text_view.hpp"

namespace sprof {

// Each thread's activity over time, between the ends that --from and --to gave.
std::string timeline_view(const TextView& view, std::optional<nanoseconds> from,
                          std::optional<nanoseconds> to);

}  // namespace sprof
