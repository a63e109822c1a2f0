#pragma once

#include <deque>
#include <functional>

#include "tracer/tracee_table.hpp"
#include "tracer/tracing_policy.hpp"
#include "tracer/transparency/call_guard.hpp"
#include "tracer/transparency/sleeper_guard.hpp"

namespace sprof {

// Decides how each stop ends: the thread is resumed, detached, or kept stopped for a Freeze or for
// a deferred job.
class Resumer {
 public:
  Resumer(const TracingPolicy& policy, Activity& activity, TraceeTable& tracees, CallGuard& calls,
          SleeperGuard& sleepers)
      : policy_(policy),
        activity_(activity),
        tracees_(tracees),
        calls_(calls),
        sleepers_(sleepers) {}

  void finish_stop(Thread& thread);  // Does nothing while a callback has the thread.

  void defer(Thread* held, std::function<void()> job);
  void run_deferred_jobs();

 private:
  struct DeferredJob {
    pid_t held;  // Or zero.
    std::function<void()> run;
  };

  void resume(Thread& thread);
  bool release(Thread& thread);

  const TracingPolicy& policy_;
  Activity& activity_;
  TraceeTable& tracees_;
  CallGuard& calls_;
  SleeperGuard& sleepers_;
  std::deque<DeferredJob> deferred_;
};

// Marks a thread for the length of its stop's callbacks, even if one of them throws.
class CallbackScope {
 public:
  explicit CallbackScope(Thread& thread) : thread_(thread) { thread_.is_in_callback = true; }
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope() { thread_.is_in_callback = false; }

 private:
  Thread& thread_;
};

}  // namespace sprof
