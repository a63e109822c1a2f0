#pragma once

#include <map>
#include <unordered_set>

#include "tracer/thread.hpp"

namespace sprof {

// The kernel wakes one thread for a signal to the process, the main one if it can. But a thread
// that leaves a ptrace stop takes whatever is pending, and the woken one then finds nothing.
class SignalRouting {
 public:
  // Before resuming a thread from a stop of ours: gives the woken thread a moment to get there.
  static void let_others_take_signals(const Thread& thread);

  // Programs count on the main thread's wait being interrupted. Returns whether the signal, which
  // this thread is about to receive, has been sent there instead.
  bool pass_to_main_thread(const Thread& thread, const siginfo_t& info);

  // The signal as it was first sent, if `info` is that of one that we passed on.
  siginfo_t original_of(const Thread& thread, const siginfo_t& info);

  void note_child_of(const Thread& thread) { parents_.insert(thread.tid); }
  void forget_thread(pid_t tid) { parents_.erase(tid); }

 private:
  std::unordered_set<pid_t> parents_;  // Threads that have made a process.
  std::map<std::pair<pid_t, int>, siginfo_t> passed_on_;
};

}  // namespace sprof
