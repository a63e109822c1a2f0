#pragma once

#include "tracer/tracing_policy.hpp"
#include "tracer/transparency/sleeper_guard.hpp"
#include "tracer/waiter.hpp"

namespace sprof {

// Starts tracing processes and threads that exist already. It stops none of them.
class Seizer {
 public:
  Seizer(EventLoop& loop, const TracingPolicy& policy, TraceeTable& tracees,
         const ObserverList& observers, Waiter& waiter, SleeperGuard& sleepers);

  Result<> seize_process(pid_t pid, Role role);
  Result<> seize_thread(pid_t pid, pid_t tid);

  // A thread whose creator was inside clone when it was seized is born untraced.
  void seize_missed_threads(Process& process);

 private:
  // These give 0 or an errno.
  int seize(pid_t tid, Tracing tracing);
  int seize_if_new(Process& process, pid_t tid, std::vector<Thread*>& seized);
  int seize_new_threads(Process& process, std::vector<Thread*>& seized, pid_t except = 0);
  int seize_all_threads(Process& process, pid_t live_thread, std::vector<Thread*>& seized);

  const TracingPolicy& policy_;
  TraceeTable& tracees_;
  const ObserverList& observers_;
  Waiter& waiter_;
  SleeperGuard& sleepers_;
  EventLoop::Source missed_threads_timer_;
};

// Without its memory we could neither unwind a process nor hide our stops from it.
Result<> check_memory_is_open(const Thread& thread);

}  // namespace sprof
