#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.hpp"

namespace sprof {

// A run id fills gmon's spare header bytes: "sprf" and eight random letters.
std::string new_run_id();
std::string run_id_of_gmon(std::string_view bytes);  // Empty unless sprof wrote it as half a pair.

// One module's CPU time and exact calls, for GNU gprof. Without a module, an empty profile.
std::string write_gmon(const Profile& profile, std::optional<ModuleId> module,
                       const std::string& run_id = "");

}  // namespace sprof
