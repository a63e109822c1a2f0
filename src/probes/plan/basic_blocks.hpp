#pragma once

#include <span>
#include <vector>

#include "base/result.hpp"
#include "probes/plan/code_analysis.hpp"

namespace sprof {

// Instructions that are entered only at the first, and all run unless one faults. A call ends a
// block, since it may never return, or return twice.
using BasicBlock = std::span<const Step>;

// In order, and only those that a known way leads to. It fails if counting them would be wrong, or
// would stop the thread at almost every instruction.
Result<std::vector<BasicBlock>> basic_blocks_of(const Routine& routine);

}  // namespace sprof
