#pragma once

#include <string>
#include <utility>
#include <vector>

#include "load/profile_loader.hpp"

namespace sprof {

// Before and after: from two files, or from one of folded text with two weights a line.
std::pair<Profile, Profile> load_diff_sides(ProfileLoader& loader,
                                            const std::vector<std::string>& paths,
                                            double folded_rate);

}  // namespace sprof
