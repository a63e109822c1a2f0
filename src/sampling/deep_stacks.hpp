#pragma once

#include <set>
#include <unordered_map>

#include "sampling/stop_sampler.hpp"

namespace sprof {

// Gives whole stacks to the threads that outgrow the perf clock's window, by sampling just those in
// ptrace stops for as long as they need it. Threads that run Python need it for good.
class DeepStacks : public TraceObserver {
 public:
  explicit DeepStacks(const ClockContext& context);

  void start_observing();
  void set_window(size_t bytes) { window_ = bytes; }
  void on_cut_stack(const RawSample& sample);  // Its walk ran off the copy.
  void on_python_thread(TaskId task);
  void forget(pid_t tid);

  // Whether a sample from the ring is to be dropped, since a stop covers its time.
  bool replaces(const RawSample& sample);

  void resume() { sampler_.resume(); }
  void pause();

  SignalFate on_signal(Thread& thread, const siginfo_t& info) override;
  void on_thread_end(Thread& thread) override;

 private:
  struct Deep {
    Instant since;
    Instant until = Instant::max();
    FileDescriptor event;  // Empty when the thread is interrupted instead.
    int signal = 0;
    int signal_descriptor = -1;
    unsigned samples_since_stop = 0;
    unsigned shallow_samples = 0;
    bool was_of_use = false;
    bool runs_python = false;
    unsigned suspicion = 0;
  };

  void take_over(TaskId task, bool runs_python = false);
  void arrange_signal(pid_t tid, Deep& deep);
  void hand_back(pid_t tid, Deep& deep);

  ClockContext context_;
  StopSampler sampler_;
  size_t window_ = 0;
  std::unordered_map<pid_t, Deep> threads_;
  std::set<pid_t> refused_;
};

}  // namespace sprof
