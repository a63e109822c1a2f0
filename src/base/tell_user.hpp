#pragma once

#include <unistd.h>

#include <string_view>

#include "base/file_descriptor.hpp"
#include "base/unicode.hpp"

namespace sprof {

// One line on standard error, in one write, since the target may share it.
inline void tell_user(std::string_view text) {
  write_all(STDERR_FILENO, "sprof: " + displayable(text) + '\n');
}

}  // namespace sprof
