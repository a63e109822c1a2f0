#pragma once

#include <string>
#include <vector>

#include "profile/profile.hpp"

namespace sprof {

// The one module that a gmon export describes: the one that `globs` match, or without any the
// program. An Error if gmon cannot hold it.
ModuleId module_for_gmon(const Profile& profile, const std::vector<std::string>& globs);

}  // namespace sprof
