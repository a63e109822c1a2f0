#pragma once

#include <string>
#include <vector>

#include "languages/source_name.hpp"
#include "profile/profile.hpp"

namespace sprof {

struct FunctionName {
  std::string demangled;
  SourceName source;         // Of merged functions, "f | g".
  bool is_recorded = false;  // It took debug data, which older profiles did not use for it.
};

// By FunctionId. In a sum, one function has the same names whichever file it came from.
std::vector<FunctionName> function_names(const Profile& profile);

}  // namespace sprof
