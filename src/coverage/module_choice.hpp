#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "symbols/libraries.hpp"

namespace sprof {

// A glob may also match the end of a path, from any directory on.
inline bool path_matches_any(const std::vector<std::string>& globs, const std::string& path) {
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return glob_matches(glob, path) || glob_matches("*/" + glob, path);
  });
}

// Programs and the user's own libraries; the system's libraries only if they are named.
inline bool is_own_or_named(const Binary& binary, const std::vector<std::string>& libraries) {
  return binary.is_program() || !is_system_binary(binary.path()) ||
         path_matches_any(libraries, binary.path()) || path_matches_any(libraries, binary.soname());
}

}  // namespace sprof
