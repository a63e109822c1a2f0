#pragma once

#include <string>
#include <vector>

#include "cmd/command.hpp"

namespace sprof {

Command run_command();
Command attach_command();
Command report_command();
Command diff_command();
Command top_command();
Command ctl_command();
Command doctor_command();

// Rewrites a command line in the form of glibc's sprof as ours; leaves any other alone.
std::vector<std::string> translate_glibc_form(std::vector<std::string> arguments);

}  // namespace sprof
