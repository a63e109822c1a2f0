#pragma once

#include <string>
#include <string_view>

namespace sprof {

// Text that is safe on a terminal: control characters become \xNN.
std::string printable(std::string_view text);

// What follows the last slash.
std::string_view file_name(std::string_view path);

// Shell-style matching, in which '*' also matches a slash.
bool glob_matches(const std::string& glob, const std::string& text);

}  // namespace sprof
