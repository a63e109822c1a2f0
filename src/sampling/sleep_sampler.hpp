#pragma once

#include <set>
#include <unordered_map>
#include <vector>

#include "sampling/clock.hpp"
#include "sampling/lock_holders.hpp"
#include "sampling/run_queue_watch.hpp"

namespace sprof {

// The waiting half of wall time, beside any clock. It unwinds a sleeper once per sleep, from what
// /proc shows, and stops it only for a frame pointer that cannot be had otherwise.
class SleepSampler : public TraceObserver, public Activity::Listener {
 public:
  SleepSampler(const ClockContext& context, bool may_restart_timeouts);

  void resume();
  void pause();
  void flush();
  void forget_waits();  // The sink has been cleared.

  void after_adding(WatchedThread& seen) override;
  void on_poll(WatchedThread& seen) override;
  void before_resuming(WatchedThread& seen, nanoseconds held) override;
  void before_forgetting(WatchedThread& seen) override;
  void on_thread_end(Thread& thread) override;
  void on_interrupted(Thread& thread) override;

 private:
  struct Sleeper {
    Instant accounted;
    SchedulerTimes times;
    RunQueueWatch queue;
    Instant last_runnable = accounted;
    std::optional<WaitId> wait;
    Sleep sleep;                    // Of that wait.
    std::optional<LockWait> lock;   // If that wait is for one.
    nanoseconds found_after{};      // Its parts are moved back by this, to where it began.
    nanoseconds unclaimed_sleep{};  // Slept by the kernel's figures, and given to no wait yet.
    nanoseconds hidden_sleep{};
    uint64_t sleeps_at_last_halt = queue.sleeps();  // A halt: a sleep or a stop that we saw.
    nanoseconds unclaimed_at_last_halt{};
    bool is_stop_requested = false;
    bool was_seized_for_stop = false;
    std::optional<Registers> at_last_stop;

    WaitPart part(TimeSpan span) const { return {span, lock ? lock->holder : std::nullopt}; }
  };

  bool is_recording() const { return !is_paused_ && !context_.tracer.is_detaching(); }
  Sleeper& sleeper_of(WatchedThread& seen, const SchedulerTimes& times, bool is_runnable);
  void account(const WatchedThread& seen, Sleeper& sleeper, const SchedulerTimes& times,
               nanoseconds longest_wait = nanoseconds::max());
  static nanoseconds claim_halt_so_far(const WatchedThread& seen, Sleeper& sleeper,
                                       nanoseconds at_least);
  void explain_gaps(const WatchedThread& seen, Sleeper& sleeper);
  void capture(WatchedThread& seen, Sleeper& sleeper);
  void unwind_sleeper(WatchedThread& seen, Sleeper& sleeper, Abi abi, const TargetMemory& memory);
  void update_lock_holder(const WatchedThread& seen, LockWait& lock);
  std::optional<WaitId> unwind_stopped(const Thread& thread);
  void request_stop(const WatchedThread& seen, Sleeper& sleeper, const DecodedCall& call);

  ClockContext context_;
  bool may_restart_timeouts_;
  bool is_paused_ = true;
  std::unordered_map<pid_t, Sleeper> sleepers_;
  LockHolders lock_holders_{context_.activity};
  std::set<pid_t> explained_processes_;
  bool has_explained_coarse_times_ = false;
  std::vector<uint8_t> stack_;
  std::vector<uint8_t> rest_of_stack_;
};

}  // namespace sprof
