#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "sampling/clock.hpp"

namespace sprof {

// Samples threads in ptrace stops, and weighs each sample by the CPU time since the thread's last.
// The ptrace clock uses it for every thread, and other clocks for those that they choose.
class StopSampler : public TraceObserver, public Activity::Listener {
 public:
  // `wants_interrupt` is asked at each tick about each running thread.
  StopSampler(const ClockContext& context, std::function<bool(const Thread&)> wants_interrupt);

  // From on_signal: sample in this stop. Without a weight, the thread's CPU time is used.
  void sample_in_this_stop(const Thread& thread, std::optional<nanoseconds> weight = {});
  void forget_time_so_far(pid_t tid);
  nanoseconds unsampled_time(const WatchedThread& thread);

  std::function<void(Thread&, const SampleOutcome&, RuntimeAddress sp)> after_sample;

  void start_observing();
  void resume();
  void pause();

  void on_thread_start(Thread& thread) override;
  void on_thread_end(Thread& thread) override { threads_.erase(thread.tid); }
  void on_exec(Thread& thread, pid_t former_tid) override;
  void on_interrupted(Thread& thread) override;
  void on_poll(WatchedThread& seen) override;
  void after_tick() override;

 private:
  struct Sampled {
    SchedulerTimes at_last_stop;
    nanoseconds accounted{};
    nanoseconds own_work_accounted{};
    bool is_due = false;
    std::optional<nanoseconds> fixed_weight;
    std::optional<SchedulerTimes> at_interrupt;
    RuntimeAddress stack_top;
    size_t last_copy_size = 0;
    bool leaves_its_stack = false;
  };

  void forget_time_of_all();
  void note_coarse_times(const WatchedThread& seen);
  nanoseconds take_cpu_time(const WatchedThread& seen, Sampled& sampled,
                            const std::optional<SchedulerTimes>& at_interrupt);
  void catch_up_with(pid_t tid);
  void prefetch_stack(pid_t tid);
  void take_sample(Thread& thread, Sampled& sampled, const Registers& registers, nanoseconds cpu);

  ClockContext context_;
  std::function<bool(const Thread&)> wants_interrupt_;
  bool is_paused_ = true;
  bool has_noted_coarse_times_ = false;
  std::unordered_map<pid_t, Sampled> threads_;
  std::vector<pid_t> due_;
  Instant last_tick_;
  std::vector<uint8_t> stack_;
};

// Makes a snapshot read the stack of a thread that cannot move, as far as the walk goes.
void read_stack_on_demand(Snapshot& snapshot, const TargetMemory& memory,
                          std::vector<uint8_t>& buffer);

}  // namespace sprof
