#pragma once

#include <map>
#include <set>

#include "sampling/clock.hpp"
#include "sampling/deep_stacks.hpp"
#include "sampling/perf_events.hpp"
#include "sampling/perf_tasks.hpp"

namespace sprof {

struct PerfSettings {
  bool follow_children = true;
  bool wants_stacks = true;
  bool follows_threads_closely = false;  // Wall time counts from when we hear of a thread.
  bool samples_time = true;
  std::vector<EventRequest> events;
};

// Samples on the kernel's task clock, and on other events. Registers and stack come through a ring,
// and nothing stops. Setting up touches no process, and fails with an Error that names the cause.
class PerfClock : public Clock {
 public:
  PerfClock(const ClockContext& context, PerfSettings settings);

  void add_launched(pid_t pid, bool starts_at_exec);
  void add_running(std::span<const pid_t> pids);
  void start_observing() { deep_stacks_.start_observing(); }  // Once it is sure to be used.

  ClockTraits traits() const override;
  void resume() override;
  void pause() override;
  void flush() override;
  void clear() override;
  EventGaps event_gaps() override;
  void close() override { events_.close(); }

 private:
  void adopt_rings();
  void on_wakeup();
  void follow_cpus();
  void extend_to(const CpuSet& cpus);
  void release_idle_rings(const CpuSet& usable);
  std::vector<TaskId> find_missed_tasks();
  void catch_up();
  void schedule_drain(Instant drained_at, int64_t records);
  void handle(std::string_view record);
  void handle_sample(std::string_view record, int cpu);
  void handle_time_sample(RawSample& sample);
  void handle_losses(uint64_t count);
  void read_event_counts();
  void report_losses_up_to(uint64_t total);
  void forget_events_of(pid_t tid);
  bool is_wanted(pid_t pid) const { return settings_.follow_children || roots_.contains(pid); }

  ClockContext context_;
  PerfSettings settings_;
  PerfEvents events_;
  PerfTasks tasks_;
  DeepStacks deep_stacks_;
  std::map<int, EventLoop::Source> ring_sources_;  // By CPU.
  EventLoop::Source timer_;
  std::set<pid_t> roots_;
  std::set<pid_t> vanished_threads_;  // At the last poll of the affinities.
  std::map<std::tuple<pid_t, int, EventSource>, uint64_t> event_of_thread_;  // By thread and CPU.
  std::vector<EventTally> tallies_;
  Instant drained_at_ = now();
  Instant calm_from_;
  Instant next_affinity_check_;
  Instant next_standby_check_;
  Instant next_idle_check_;
  uint64_t lost_records_ = 0;
  uint64_t reported_losses_ = 0;
  bool is_paused_ = true;
  bool starts_by_itself_ = false;
};

// Whether we may put events on this process at all.
Result<> check_perf_access(pid_t pid);

struct PerfLimits {
  bool sees_system_time = false;
  bool has_small_buffers = false;
};

// Whether the perf clock can sample this process (0: a child of ours). It makes the rings and opens
// the events that a recording would, but never enables them.
Result<PerfLimits> check_perf(pid_t pid, nanoseconds period);

}  // namespace sprof
