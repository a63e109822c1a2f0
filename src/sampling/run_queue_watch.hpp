#pragma once

#include <functional>

#include "sampling/clock.hpp"

namespace sprof {

// Tells the sink how long one thread waits for a CPU, and where. The scheduler gives the time, but
// only when a wait is over, and no place. That comes from how the thread last left its CPU: it
// waits where it slept, or where it was preempted.
class RunQueueWatch {
 public:
  RunQueueWatch(SampleSink& sink, WatchedThread& seen, const SchedulerTimes& times,
                bool is_runnable);

  void on_poll(WatchedThread& seen, const SchedulerTimes& times, bool is_runnable);
  // As a stop of ours ends. `unwind` gives its place, and is called only if that is worth the cost.
  void on_stop(WatchedThread& seen, const SchedulerTimes& times, bool is_interrupt,
               const std::function<std::optional<WaitId>()>& unwind);

  void set_place(WaitId wait);  // It is off its CPU there.
  void forget_place();
  std::optional<WaitId> place() const;
  uint64_t sleeps() const { return switches_.sleeps; }

  void report_open_wait();  // One that is not over: a starved thread's may never be.
  nanoseconds take_reported() { return std::exchange(reported_, {}); }

 private:
  enum class Place { OnCpu, Preempted, Known, Unknown };

  void advance(const SchedulerTimes& times, Switches switches, bool is_runnable);
  void report(Place place, TimeSpan span);

  SampleSink& sink_;
  TaskId task_;
  SchedulerTimes times_;
  Switches switches_;
  Instant seen_at_ = now();
  Instant reported_until_ = now();
  Place place_ = Place::Unknown;
  WaitId wait_ = 0;  // When the place is Known.
  bool is_queued_ = false;
  nanoseconds seen_queued_{};  // What polls have seen of the current wait.
  nanoseconds reported_{};
  Instant crowded_until_;  // It has lately had to wait long.
};

}  // namespace sprof
