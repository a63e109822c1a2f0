#pragma once

#include <optional>

#include "probes/runtime/target_mapper.hpp"
#include "probes/runtime/timing/shadow_stacks.hpp"

namespace sprof {

// Where a thread ran our reference code, and where it really stood meanwhile.
struct CalibrationRun {
  RuntimeRange code;
  RuntimeRange stack;
  DwarfRegisters registers;
};

// Has a thread of a frozen target call an empty timed function, in memory that is mapped for the
// purpose. It must be the target's: the cost depends on the ABI, and we run only one.
std::optional<ProbeCosts> calibrate_probes(Tracer& tracer, Thread& thread,
                                           std::vector<CalibrationRun>& calibration_runs);

}  // namespace sprof
