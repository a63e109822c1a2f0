#pragma once

#include <optional>

#include "probes/shadow_stacks.hpp"
#include "probes/target_mapper.hpp"

namespace sprof {

// Has a thread of a frozen target call an empty timed function, in memory that is mapped for the
// purpose. It must be the target's: the cost depends on the ABI, and we run only one.
std::optional<ProbeCosts> calibrate_probes(Tracer& tracer, Thread& thread);

}  // namespace sprof
