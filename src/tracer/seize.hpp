#pragma once

#include <sys/types.h>

namespace sprof {

// PTRACE_SEIZE, giving 0 or an errno; EINTR if it was still blocked after a few milliseconds.
// It blocks while the process is in exec, and exec waits for us to reap the threads that it kills.
int seize_unless_blocked(pid_t tid, long options);

}  // namespace sprof
