#pragma once

#include <functional>
#include <string_view>

#include "formats/detect.hpp"

// The text that `perf script` prints.
namespace sprof {

bool is_perf_script(std::string_view text);

Profile read_perf_script(std::string_view text, const ReadOptions& options);

// The text comes in pieces of any size, and an empty one ends it. Only the profile is kept.
Profile read_perf_script(const std::function<std::string_view()>& next_piece,
                         const ReadOptions& options);

}  // namespace sprof
