#pragma once

#include "unwind/unwinder.hpp"

namespace sprof {

// /proc shows a sleeper's sp and pc but not its frame pointer. Given a walk that ended for want of
// it, works it out from the prologue of the function that needs it, and walks again. Unless that
// reaches the thread's first frame, `frames` and the result are those of the `stuck` walk.
Walk search_frame_pointer(Unwinder& unwinder, const Snapshot& snapshot, const CodeMap& code,
                          const Walk& stuck, std::vector<Frame>& frames);

}  // namespace sprof
