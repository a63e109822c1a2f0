#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>

#include "base/file_descriptor.hpp"
#include "os/event_loop.hpp"
#include "os/procfs.hpp"

namespace sprof {

struct ChildEvent {
  siginfo_t info{};

  pid_t tid() const { return info.si_pid; }
  bool is_stop() const { return info.si_code == CLD_TRAPPED; }
  int stop_code() const { return info.si_status; }
};

// Stops and exits of children and tracees. An event is only looked at until it has to be collected:
// if we are killed, the kernel still delivers the signal of a stop that nobody collected.
class ChildEvents {
 public:
  ChildEvents();

  int descriptor() const { return signals_.get(); }

  // Clears the descriptor, and gives the child that made it readable, if any. Later children are
  // not named: the kernel merges their SIGCHLDs into the first.
  pid_t acknowledge();
  void sleep(nanoseconds limit);  // Until the next SIGCHLD, which it acknowledges.

  static std::optional<ChildEvent> peek(pid_t only = 0);
  static bool can_wait_for(pid_t tid);
  static void collect(pid_t tid, bool is_stop);

 private:
  FileDescriptor signals_;
};

// What an ended child and the children that it reaped have used. It must not be reaped yet.
std::optional<CpuTimes> final_usage(pid_t child);

// Blocks until a child has ended, reaps it, and gives its wait status.
int wait_for_exit(pid_t child);
int wait_status_of(const siginfo_t& exit);

}  // namespace sprof
