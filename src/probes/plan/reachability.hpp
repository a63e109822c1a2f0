#pragma once

#include "probes/plan/routine.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// Given the entrances that references show, finds the padding, and makes an entrance of every
// return site and of whatever cannot be accounted for.
void find_reachable_steps(Routine& routine, Binary& binary);

}  // namespace sprof
