#pragma once

#include <vector>

#include "cmd/command.hpp"

namespace sprof {

inline std::vector<Command> record_commands() {
  return {};
}

}  // namespace sprof
