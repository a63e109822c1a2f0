#pragma once

#include <string_view>

#include "formats/detect.hpp"

// The CPU profiles of gperftools' libprofiler, for both word sizes.
namespace sprof {

bool is_gperftools_profile(std::string_view bytes);

// The file has no names, so each function is "MODULE+OFFSET" until its binary is read.
Profile read_gperftools_profile(std::string_view bytes, const ReadOptions& options);

}  // namespace sprof
