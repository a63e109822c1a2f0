#pragma once

#include <functional>
#include <unordered_map>

#include "tracer/activity.hpp"
#include "tracer/waiter.hpp"

namespace sprof {

// Runs a job on one stopped thread of a process, chosen so as to disturb the least.
class ThreadBorrower {
 public:
  using Job = std::function<void(Thread&)>;

  ThreadBorrower(Activity& activity, Waiter& waiter) : activity_(activity), waiter_(waiter) {}

  void borrow(Process& process, const Job& job);
  void on_stop(Thread& thread);

 private:
  enum class Disturbance { None, Running, Sleeping, RestartsTimeout, CannotServe };

  Disturbance disturbance_of_stopping(const Thread& thread);

  Activity& activity_;
  Waiter& waiter_;
  std::unordered_map<pid_t, Job> jobs_;  // Each for a thread's next stop.
};

}  // namespace sprof
