#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "os/notes.hpp"
#include "tracer/activity.hpp"
#include "tracer/thread.hpp"
#include "tracer/transparency/blocking_call.hpp"

namespace sprof {

// Keeps tracing from showing in the target's system calls. Any stop, and any ignored signal once
// its thread is traced, makes some waits fail with EINTR and some transfers return early.
//
// A wait is restarted with its arguments untouched, and ended by an interrupt at its first
// deadline, so nothing is left to restore if we die. A transfer is continued for the remainder.
class CallGuard {
 public:
  // What the guard needs of the tracer.
  struct Services {
    std::function<void(pid_t)> interrupt;
    std::function<std::optional<FileFacts>(Thread&, int descriptor)> ask_about_file;
    std::function<void(Process&, const std::string& reason)> withdraw;
  };

  CallGuard(EventLoop& loop, Activity& activity, Notes& notes, Services services);

  // Has the thread's next calls reported: `at_least` that many, then while its process makes few.
  void watch(const Thread& thread, unsigned at_least = 0);
  bool needs_system_call_stops(const Thread& thread) const;

  // Returns the registers when the thread is entering a call.
  std::optional<Registers> on_system_call_stop(Thread& thread, bool was_interrupted);

  // First and last in a stop on the signal path; in between, the registers are the program's own.
  void on_signal_path_stop(Thread& thread);
  void restart_if_disturbed(Thread& thread);

  bool is_guarding(pid_t tid) const {
    return calls_.contains(tid) && depends_on_us(calls_.at(tid));
  }
  void forget_thread(pid_t tid) { calls_.erase(tid); }
  void forget_process(pid_t pid) { budgets_.erase(pid); }

  // Hands over a wait at the thread's next stop, and watches it no more. A transfer is finished.
  void release(const Thread& thread);

  // Hands over the calls that still depend on us. Detaching is harmless once is_idle().
  void begin_detach();
  bool is_idle() const;
  void hand_over_for_good(Thread& thread);  // After that, for a thread that we leave stopped.
  void end_expired_waits();

 private:
  enum class Phase {
    Outside,
    Inside,      // In a call that we have only watched.
    Disturbed,   // Left it early; a stop on the signal path comes next.
    Restarting,  // Registers staged for the kernel to enter it again.
    Restarted,
    Finished,  // A transfer whose short count is its own; `original` tells it from the next.
    FinishedWithSigpipe,  // The same, and its continuation raised a signal that we must withhold.
  };

  struct Call {
    Phase phase = Phase::Outside;
    bool is_watched = false;
    bool is_watched_to_the_end = false;  // The tracer will leave its thread in a stop.
    bool is_transfer = false;
    bool was_interrupted_at_entry = false;
    bool is_in_doubt = false;   // A short count that may be its own: no disturbance was seen.
    bool adds_sigpipe = false;  // Its continuation may raise one, where the whole call would not.
    bool is_at_watched_exit = false;  // We saw `original`'s call whole, and would see the next.
    bool is_being_released = false;
    bool has_asked = false;  // About `file`, in this disturbance.
    unsigned calls_to_watch = 0;
    std::optional<FileFacts> file;
    std::optional<ino_t> first_inode;  // Of its file, when we first saw the call.
    Instant started;
    std::optional<Instant> deadline;
    Registers original;  // As the program would see them if the call returned now.
  };

  struct Budget {
    double calls = 0;
    Instant refilled;
  };

  bool spend_budget(pid_t pid);
  void remember_restarted_call(const Thread& thread, const Registers& registers);
  void on_call_exit(Thread& thread, Call& call, Registers registers, bool was_interrupted);
  std::optional<BlockingCall> examine(Thread& thread, Call& call, const Registers& registers);
  bool hand_over(Thread& thread, const Call& call, BlockingCall& blocked);
  static bool depends_on_us(const Call& call);

  Activity& activity_;
  Notes& notes_;
  Services services_;
  EventLoop::Source timer_;
  std::unordered_map<pid_t, Call> calls_;
  std::unordered_map<pid_t, Budget> budgets_;
  std::optional<Instant> give_up_at_;  // Set from begin_detach() on.
};

}  // namespace sprof
