#pragma once

#include <string_view>

#include "profile/profile.hpp"

namespace sprof {

// "calls" and "timed", which are kept by function and not as columns.
bool is_call_measure(std::string_view name);

// Makes a column of that, and shows it. An Error if the profile lacks it.
void show_call_measure(Profile& profile, std::string_view name);

}  // namespace sprof
