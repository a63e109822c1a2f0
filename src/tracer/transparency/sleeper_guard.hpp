#pragma once

#include <optional>
#include <set>
#include <unordered_map>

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
  SleeperGuard(TraceeTable& tracees, CallGuard& calls) : tracees_(tracees), calls_(calls) {}

  // At attach. The first is asked before any thread is seized, and gives nothing if the process
  // needs no guard. The second takes microseconds, and may be repeated as more are seized.
  using LongSleepers = std::set<pid_t>;
  static std::optional<LongSleepers> find_long_sleepers(const Process& process, pid_t live_thread);
  void watch_all_but(const LongSleepers& long_sleepers, Process& process);

  void on_signal(const Thread& thread, int signal);
  // Gives whether it has looked, and found no signal queued for the process.
  bool before_resuming(const Thread& thread);
  void before_detach();
  void forget_process(pid_t pid) { handled_.erase(pid); }

 private:
  struct HandledSignals {
    uint64_t mask = 0;
    Instant good_until;
  };

  bool is_harmless(const Thread& thread, int signal);

  TraceeTable& tracees_;
  CallGuard& calls_;
  std::unordered_map<pid_t, HandledSignals> handled_;
  Instant began_ = now();
};

}  // namespace sprof
