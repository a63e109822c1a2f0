#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tracer/child_events.hpp"
#include "tracer/tracee_table.hpp"

namespace sprof {

// The ways of waiting for stops and exits: from the event loop, or in place.
class Waiter {
 public:
  // `after_turn` is called only from the event loop, outside every callback and Freeze.
  Waiter(EventLoop& loop, TraceeTable& tracees, std::function<void(const ChildEvent&)> on_event,
         std::function<void()> after_turn);

  void request_turn() { source_.call_in({}); }

  // These handle the events of any thread meanwhile.
  void run_until(const std::function<bool()>& done, nanoseconds limit);
  void await_interrupts(std::vector<pid_t> tids, nanoseconds limit);  // Quicker than being woken.

  bool shares_its_cpu() const { return now() < cpu_is_shared_until_; }  // Then polling is slower.

  // Another stop is about to follow this one. To sleep and wake for it would take longer than it.
  void expect_stop_within(nanoseconds time) { polls_until_ = now() + time; }

  // These handle none, and leave an exit or an exec of the thread to the event loop.
  std::optional<int> await_stop(pid_t tid);
  bool run_to_next_stop(Thread& thread, PtraceRequest request);  // Passes on its signal, if any.

  // Reaps the threads that an exec has killed and is waiting for. Their exits are handled later.
  void reap_killed_threads();

 private:
  void handle_announced_events();
  bool handle_next_event(pid_t only = 0);
  void sleep_until_event();

  TraceeTable& tracees_;
  std::function<void(const ChildEvent&)> on_event_;
  ChildEvents events_;
  EventLoop::Source source_;
  std::vector<ChildEvent> reaped_early_;
  Instant polls_until_;
  Instant cpu_is_shared_until_;
  Instant next_full_scan_;
  pid_t last_polled_ = 0;
};

}  // namespace sprof
