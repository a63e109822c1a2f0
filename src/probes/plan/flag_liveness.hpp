#pragma once

#include "probes/plan/code_analysis.hpp"

// A counter's increment changes the status flags, and saving them costs several times as much.
namespace sprof {

// The ways out of a routine's own flow through which no flag is passed. Compilers pass none at all;
// assembly sometimes returns a result in one.
struct FlagBarriers {
  bool calls = false;  // And returns.
  bool jumps_out = false;
  bool indirect_jumps = false;
};

// What holds for a whole module, all of whose routines have been decoded.
FlagBarriers flag_barriers_of(CodeAnalysis& analysis);

// Whether something may read a flag that an increment at `address` would change.
bool flags_are_live_at(const Routine& routine, ElfAddress address, FlagBarriers barriers);

}  // namespace sprof
