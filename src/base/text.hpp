#pragma once

#include <string>
#include <string_view>

namespace sprof {

// What follows the last slash.
std::string_view file_name(std::string_view path);

// Shell-style matching, in which '*' also matches a slash.
bool glob_matches(const std::string& glob, const std::string& text);

// The same for names, which hold brackets and stars: one that is pasted matches as it is.
inline bool spelling_matches(const std::string& glob, const std::string& name) {
  return glob == name || glob_matches(glob, name);
}

}  // namespace sprof
