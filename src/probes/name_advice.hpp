#pragma once

#include "probes/function_pattern.hpp"

namespace sprof {

// For a pattern that matches nothing in `binary`: "; did you mean ...?", other advice, or "".
std::string advice_for(const FunctionPattern& pattern, Binary& binary);

}  // namespace sprof
