#include "base/text.hpp"

#include <fnmatch.h>

namespace sprof {

std::string_view file_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

bool glob_matches(const std::string& glob, const std::string& text) {
  return fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

}  // namespace sprof
