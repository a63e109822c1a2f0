#pragma once

#include <functional>

#include "tracer/inject/thread_borrower.hpp"
#include "tracer/spawn_handler.hpp"

namespace sprof {

// What each stop and exit means, and who hears of it in which order.
class StopHandler {
 public:
  struct Parts : SpawnHandler::Parts {
    Activity& activity;
    SleeperGuard& sleepers;
    SpawnHandler& spawns;
    ThreadBorrower& borrower;
  };

  struct Hooks {
    std::function<void(pid_t, const siginfo_t&)> on_process_exit;
    std::function<void(Thread&)> exec_again;
  };

  StopHandler(const Parts& parts, Hooks hooks) : parts_(parts), hooks_(std::move(hooks)) {}

  void handle(const ChildEvent& event) {
    event.is_stop() ? handle_stop(event) : handle_exit(event);
  }

 private:
  void handle_exit(const ChildEvent& event);
  void handle_stop(const ChildEvent& event);
  void run_callbacks(Thread& thread, StopKind kind, pid_t former_tid);
  void handle_signal(Thread& thread);
  void handle_exec(Thread& thread, pid_t former_tid);
  bool may_record_program(const Thread& thread, bool lost_privilege);

  Parts parts_;
  Hooks hooks_;
};

}  // namespace sprof
