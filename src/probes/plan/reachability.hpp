#pragma once

#include "probes/plan/routine.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// Given the entrances that references show, finds the padding, and makes an entrance of every
// return site and of whatever cannot be accounted for.
void find_reachable_steps(Routine& routine, Binary& binary);

// Whether something may read the status flags before they are all overwritten, starting at
// `address`. `obeys_abi` promises that no flag is passed through a call or a return.
bool flags_are_live_at(const Routine& routine, ElfAddress address, bool obeys_abi);

}  // namespace sprof
