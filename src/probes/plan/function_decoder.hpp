#pragma once

#include <vector>

#include "probes/plan/routine.hpp"
#include "symbols/binary.hpp"

namespace sprof {

struct DecodedFunction {
  std::vector<Step> steps;  // Sorted. Data between instructions may leave holes.
  bool is_complete = true;  // No instruction that can run is missing.
};

// The instructions of `body`, and the padding that follows it up to `limit`.
DecodedFunction decode_function(const Binary& binary, ElfRange body, ElfAddress limit);

}  // namespace sprof
