#pragma once

#include "profile/profile.hpp"
#include "record/module_table.hpp"

namespace sprof {

// Fills in a numeric profile's modules, and the functions and lines of its locations.
void name_profile(Profile& profile, const ModuleTable& modules, NameDetail detail);

}  // namespace sprof
