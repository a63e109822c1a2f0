#pragma once

#include <poll.h>
#include <unistd.h>

#include "os/procfs.hpp"

namespace sprof {

// Whether standard error is a terminal that has the job of `process` in its foreground, and that
// would take a write now. One that blocks, as after Ctrl-S, would keep the target stopped.
inline bool can_show_progress(pid_t process) {
  pollfd terminal{.fd = STDERR_FILENO, .events = POLLOUT};
  return isatty(STDERR_FILENO) != 0 && !is_in_background(process) && poll(&terminal, 1, 0) == 1;
}

}  // namespace sprof
