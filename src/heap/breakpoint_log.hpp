#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/file_descriptor.hpp"

namespace sprof {

// The threads that have a hardware breakpoint of ours, in a file that outlives the worker. Such a
// breakpoint stays when its tracer is killed, and costs its thread a signal each time it is passed.
class BreakpointLog {
 public:
  BreakpointLog();  // Before the worker is forked.

  void add(pid_t tid) { mark(tid, true); }
  void remove(pid_t tid) { mark(tid, false); }

  // For the front end, once the worker has died. Gives what the user should know.
  std::vector<std::string> clear_breakpoints() const;

 private:
  void mark(pid_t tid, bool has_breakpoint);
  std::vector<pid_t> threads() const;

  FileDescriptor file_;  // A byte for each id.
};

}  // namespace sprof
