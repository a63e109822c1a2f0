#pragma once

#include <vector>

#include "cmd/command.hpp"

namespace sprof {

Command run_command();
Command attach_command();
Command ctl_command();
Command doctor_command();

inline std::vector<Command> record_commands() {
  return {run_command(), attach_command(), ctl_command(), doctor_command()};
}

}  // namespace sprof
