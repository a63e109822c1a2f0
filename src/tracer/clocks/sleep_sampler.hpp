#pragma once

#include <unordered_map>
#include <vector>

#include "tracer/clocks/clock.hpp"

namespace sprof {

// The waiting half of wall time, beside any clock. It unwinds a sleeper once per sleep, from what
// /proc shows, and stops it only for a frame pointer that cannot be had otherwise.
class SleepSampler : public Clock, public TraceObserver, public Activity::Listener {
 public:
  SleepSampler(const ClockContext& context, bool may_restart_timeouts);

  void resume() override;
  void pause() override;
  void flush() override;
  void forget_waits();  // The sink has been cleared.

  void on_look(WatchedThread& seen) override;
  void before_forgetting(WatchedThread& seen) override;
  void on_interrupted(Thread& thread) override;

 private:
  struct Sleeper {
    Instant accounted;
    SchedulerTimes times;
    std::optional<WaitId> wait;
    bool is_stop_requested = false;
    bool was_seized_for_stop = false;
    std::optional<Registers> at_last_stop;
  };

  Sleeper& account(const WatchedThread& seen);
  void capture(WatchedThread& seen, Sleeper& sleeper);
  void request_stop(const WatchedThread& seen, Sleeper& sleeper, const DecodedCall& call);

  ClockContext context_;
  bool may_restart_timeouts_;
  bool is_paused_ = true;
  std::unordered_map<pid_t, Sleeper> sleepers_;
  std::vector<uint8_t> stack_;
};

}  // namespace sprof
