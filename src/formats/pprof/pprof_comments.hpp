#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.hpp"

// What pprof has no field for travels in its comments.
namespace sprof::pprof {

std::vector<std::string> write_comments(const Profile& profile, const std::string& run_id);

// Whether sprof wrote these comments. A newer format is an Error.
bool has_our_format(const std::vector<std::string_view>& comments);

// Needs the profile's modules and functions, in the order of their ids, and no gaps yet.
void read_comments(const std::vector<std::string_view>& comments, Profile& profile);

}  // namespace sprof::pprof
