#pragma once

#include <string>
#include <vector>

#include "cmd/command.hpp"

namespace sprof {

Command report_command();
Command diff_command();
Command top_command();

// The subcommands that show profiles.
inline std::vector<Command> report_commands() {
  return {report_command(), diff_command(), top_command()};
}

// Rewrites a command line in the form of glibc's sprof as ours; leaves any other alone.
std::vector<std::string> translate_glibc_form(std::vector<std::string> arguments);

}  // namespace sprof
