#pragma once

#include "profile/profile.hpp"

namespace sprof {

// A checkpoint is written every few seconds, so its cost must not grow with the length of the
// recording. It keeps all totals and the slowest calls, but coarser events and only the trace's
// end.
void shorten_for_checkpoint(Profile& profile);

}  // namespace sprof
