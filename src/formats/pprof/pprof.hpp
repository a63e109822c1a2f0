#pragma once

#include <string>
#include <string_view>

#include "profile/profile.hpp"

namespace sprof {

// The whole profile as gzipped pprof, under the conventions of sprof-files(5).
std::string write_pprof(const Profile& profile, const std::string& run_id = "");

// Reads uncompressed pprof, ours or any other tool's. `sample_type` chooses among the measures of
// another tool's file; empty is the file's default. Damage is an Error.
Profile read_pprof(std::string_view bytes, const std::string& sample_type = "");

}  // namespace sprof
