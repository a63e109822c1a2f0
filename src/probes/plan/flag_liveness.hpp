#pragma once

#include "probes/plan/code_analysis.hpp"

// A counter's increment changes the status flags, and saving them costs several times as much.
namespace sprof {

// Whether something may read a status flag before it is overwritten, starting at `address`.
// `obeys_abi` promises that no flag is passed through a call or a return.
bool flags_are_live_at(const Routine& routine, ElfAddress address, bool obeys_abi);

// Whether any routine reads a flag that it got from its caller, or from a function that it called.
// Compilers never do; assembly sometimes returns a result in the carry flag.
bool passes_flags_through_calls(CodeAnalysis& analysis);

}  // namespace sprof
