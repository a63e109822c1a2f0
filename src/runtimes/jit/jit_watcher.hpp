#pragma once

#include <map>

#include "runtimes/jit/jit_process.hpp"

namespace sprof {

// Follows the processes that have generated code through fork, exec and exit, and reads their files
// as they grow.
class JitWatcher {
 public:
  void run_in(EventLoop& loop);  // Otherwise the files are read only when they are finished.

  std::shared_ptr<JitProcess> add(pid_t pid, pid_t tid);
  void on_fork(pid_t child, pid_t parent, Instant time);
  void on_program_end(pid_t pid);

 private:
  void poll();

  std::map<pid_t, std::shared_ptr<JitProcess>> running_;
  std::map<pid_t, JitProcess::Origin> forked_;  // Most execute another program, and cost no more.
  std::vector<std::shared_ptr<JitProcess>> unfinished_;
  std::optional<EventLoop::Source> timer_;
};

}  // namespace sprof
