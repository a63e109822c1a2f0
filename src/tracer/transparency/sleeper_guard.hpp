#pragma once

#include "tracer/tracee_table.hpp"
#include "tracer/transparency/call_guard.hpp"

namespace sprof {

// Keeps sleepers from calling restart_syscall under a seccomp filter that might kill them for it.
//
// An ignored signal wakes a traced sleeper. If another thread takes that signal as it leaves a
// stop, or we have just gone, the sleeper resumes through restart_syscall without stopping, unless
// its calls are being watched. But the stop that starts a watch can stretch a wait that began
// before attach, so long sleepers are left alone until such signals are known to come.
class SleeperGuard {
 public:
  SleeperGuard(Activity& activity, TraceeTable& tracees, CallGuard& calls)
      : activity_(activity), tracees_(tracees), calls_(calls) {}

  void on_attach(Process& process);
  void on_signal(const Thread& thread, int signal);
  void before_resuming(const Thread& thread);
  void before_detach();

 private:
  Activity& activity_;
  TraceeTable& tracees_;
  CallGuard& calls_;
  Instant began_ = now();
};

}  // namespace sprof
