#pragma once

#include "probes/plan/function_pattern.hpp"

namespace sprof {

// For a pattern that matches nothing in `binary`: "; did you mean ...?" or other advice. `loaded`
// is the modules that are known so far.
std::string advice_for(const FunctionPattern& pattern, Binary& binary,
                       const std::vector<Binary*>& loaded);

}  // namespace sprof
