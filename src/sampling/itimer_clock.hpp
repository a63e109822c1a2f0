#pragma once

#include <set>
#include <unordered_map>

#include "sampling/stop_sampler.hpp"
#include "sampling/traced_tasks.hpp"

namespace sprof {

// Arms ITIMER_PROF inside each process, and samples at each SIGPROF, which it then suppresses.
// The signal is set to be ignored, so that the target outlives us. A process that turns out to
// want the timer or the signal gets them back, and is sampled by interrupts instead.
class ItimerClock : public Clock, public TraceObserver, public Activity::Listener {
 public:
  // Each process is entered in `undo_log`, if that is a descriptor, before it is changed.
  ItimerClock(const ClockContext& context, int undo_log);

  // Whether this clock can be used on a running process, as far as /proc tells.
  static Result<> can_sample(pid_t pid);

  ClockTraits traits() const override { return {ClockKind::Itimer}; }
  void check_program(const std::string& path, bool profiles_itself) const override;
  void check_process(pid_t pid) const override;
  void resume() override { sampler_.resume(); }
  void pause() override { sampler_.pause(); }

  void on_attach(Process& process) override;
  void on_fork(Thread& child, Process& parent) override;
  void on_exec(Thread& thread, pid_t former_tid) override;
  void on_process_end(Process& process) override { timers_.erase(process.pid); }
  SignalFate on_signal(Thread& thread, const siginfo_t& info) override;
  void on_system_call(Thread& thread, const Registers& registers) override;
  void before_release(Process& process) override;
  void on_poll(WatchedThread& seen) override;
  void after_tick() override;

 private:
  struct Timer {
    bool is_armed = false;
    bool we_ignore_signal = false;
    bool we_once_ignored_signal = false;
    Instant last_checked;
  };

  Result<> arm(Thread& thread);
  bool disarm(Thread& thread);
  bool withdraw(Thread& thread, std::string_view reason);
  void fall_back(pid_t pid, std::string_view reason);
  bool is_armed(pid_t pid) const;

  ClockContext context_;
  TracedTasks tasks_;
  StopSampler sampler_;
  std::chrono::microseconds interval_;
  int undo_log_;
  std::unordered_map<pid_t, Timer> timers_;
  // Threads that were taking our last signal when we disarmed.
  std::set<pid_t> last_signal_takers_;
  std::vector<std::pair<pid_t, const char*>> to_withdraw_;
};

}  // namespace sprof
