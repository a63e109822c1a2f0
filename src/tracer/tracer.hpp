#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/shortage.hpp"
#include "os/event_loop.hpp"
#include "os/notes.hpp"
#include "tracer/access.hpp"
#include "tracer/activity.hpp"
#include "tracer/child_events.hpp"
#include "tracer/trace_observer.hpp"
#include "tracer/transparency/call_guard.hpp"
#include "tracer/transparency/signal_routing.hpp"

namespace sprof {

// The one place that waits for threads and resumes them. It forwards signals and job control,
// follows threads, forks and execs, and hides its own stops from the target's system calls.
//
// It lives on a thread of its own, with SIGCHLD blocked, and that thread must end after detach():
// PTRACE_DETACH needs a stop, which would disturb every sleeper, but a tracer's exit does not.
class Tracer {
 public:
  Tracer(EventLoop& loop, Activity& activity, Notes& notes, bool follow_children);
  ~Tracer();

  void add_observer(TraceObserver& observer) { observers_.push_back(&observer); }

  // Hears of every process that ends as our child or tracee, traced or not, before it is reaped.
  std::function<void(pid_t, const siginfo_t&)> on_exit = [](pid_t, const siginfo_t&) {};

  // Why the program of this thread must run untraced, if it must.
  std::function<std::optional<std::string>(pid_t)> reason_to_release = [](pid_t) {
    return std::nullopt;
  };

  // These stop nothing. They give the reason for a refusal, which is empty if the task has ended.
  enum class Role { Launched, Named, Descendant };
  std::optional<std::string> seize_process(pid_t pid, Role role);
  Result<> trace_process(pid_t pid, Role role) { return as_result(seize_process(pid, role)); }
  std::optional<std::string> seize_thread(pid_t pid, pid_t tid);  // Until it ends or execs.

  Thread* find_thread(pid_t tid);
  std::vector<Process*> processes();

  void interrupt(Thread& thread);  // Observers hear on_interrupted when it stops.
  void await_interrupts(std::vector<pid_t> tids, nanoseconds limit);  // Quicker than being woken.
  void resume_early(Thread& thread);  // From on_interrupted, once the thread is no longer needed.
  void watch_system_calls(Thread& thread, unsigned at_least = 0) { guard_.watch(thread, at_least); }

  // Runs `job` from the event loop, outside every callback and Freeze. `held`, a stopped thread or
  // null, stays as it is until then.
  void defer(Thread* held, std::function<void()> job);

  // Soon has observers undo their changes to a process, lets it run untraced, and notes why.
  void withdraw(Process& process, std::string reason, Thread* held = nullptr);

  // Runs `job` on one stopped thread of the process, chosen so as to disturb the least.
  void borrow_thread(Process& process, const std::function<void(Thread&)>& job);

  // Lets a thread that was seized alone go at its next stop; leaves any other as it is.
  void release_if_alone(Thread& thread);

  // Has observers undo their changes, and leaves no thread that depends on us.
  void detach();
  bool is_detaching() const { return is_detaching_; }

 private:
  friend class Freeze;
  friend class RemoteCalls;
  friend class Stepper;

  // tracer.cpp: who is traced.
  Process& add_process(pid_t pid, std::shared_ptr<AddressSpace> space, Abi abi);
  Thread& add_thread(Process& process, pid_t tid);
  int seize(pid_t tid, long options);
  void discard(Process& process);
  int seize_new_threads(Process& process, std::vector<Thread*>& seized);
  void catch_up(Process& process);
  void tidy_up();
  void remove_thread(Thread& thread);
  std::shared_ptr<AddressSpace> open_space(pid_t tid);
  Obstacle obstacle_to_following(const Thread& thread) const;
  static long trace_options(const Process& process);

  // tracer_release.cpp: letting go.
  bool release(Thread& thread);
  void undo_changes(Process& process);
  void let_go(Process& process);
  void run_deferred_jobs();

  // tracer_sleepers.cpp: sleepers under a seccomp filter that is unknown.
  void guard_short_sleepers(Process& process);
  void guard_sleepers(const Thread& thread, int signal);
  void guard_sleepers_before_resuming(const Thread& thread);
  void guard_sleepers_until_detach();
  void park_endangered_sleepers();

  // tracer_waits.cpp: the ways of waiting for events.
  void handle_ready_events();
  void handle_announced_events();
  bool handle_next_event(pid_t only = 0);
  void run_until(const std::function<bool()>& done, nanoseconds limit);
  std::optional<int> await_stop(pid_t tid);
  void sleep_until_event();

  // tracer_stops.cpp: what each event means.
  void handle_exit(const ChildEvent& event);
  void handle_stop(const ChildEvent& event);
  void handle_signal(Thread& thread);
  bool enter_signal_stop(Thread& thread);
  void handle_spawn(Thread& parent);
  void handle_first_stop(pid_t tid, int stop_code, Process& parent, uint64_t clone_flags);
  void adopt_strays_of(Process& parent);
  void hold_stray(const ChildEvent& event);
  Thread* rename_after_exec(pid_t pid, pid_t former_tid);
  void handle_exec(Thread& thread, pid_t former_tid);
  void finish_stop(Thread& thread);
  void resume(Thread& thread);

  // A failure must not leave a stop half handled. It is reported, and ends the recording later.
  template <typename Work>
  static void contain(Work work) {
    try {
      work();
    } catch (const std::exception& error) {
      report_failure(error.what());
    }
  }

  template <typename... Parameters, typename... Arguments>
  void notify(void (TraceObserver::*callback)(Parameters...), Arguments&&... arguments) {
    for (TraceObserver* observer : observers_) {
      contain([&] { (observer->*callback)(arguments...); });
    }
  }

  // A new thread whose first stop came before its creator's report of it.
  static constexpr std::chrono::seconds kLongestStray{1};
  struct Stray {
    int stop_code;
    pid_t parent;
    Instant since;
  };

  Activity& activity_;
  Notes& notes_;
  bool follow_children_;
  bool is_detaching_ = false;
  ChildEvents events_;
  EventLoop::Source event_source_;
  EventLoop::Source tidy_timer_;
  CallGuard guard_;
  SignalRouting routing_;
  std::vector<TraceObserver*> observers_;
  std::unordered_map<pid_t, std::unique_ptr<Process>> processes_;
  std::unordered_map<pid_t, std::unique_ptr<Thread>> threads_;
  std::vector<std::shared_ptr<void>> ended_;
  std::vector<ChildEvent> reaped_early_;
  std::unordered_map<pid_t, Stray> strays_;
  std::deque<std::pair<pid_t, std::function<void()>>> deferred_;  // With the thread that is held.
  std::unordered_set<pid_t> withdrawn_;
  Instant began_ = now();
  Instant next_full_scan_;
  pid_t last_polled_ = 0;
  std::unordered_map<pid_t, std::function<void(Thread&)>> jobs_;  // Each for a thread's next stop.
};

// Holds every thread of an address space still, each between two instructions and with no
// breakpoint trap waiting. Threads that appear meanwhile are held too. Sleepers notice nothing.
class Freeze {
 public:
  Freeze(Tracer& tracer, Process& process);
  Freeze(const Freeze&) = delete;
  Freeze& operator=(const Freeze&) = delete;
  ~Freeze();

  // The stopped ones. A thread in vfork or a long uninterruptible wait is not among them: it is
  // inside a system call, and will stop before it runs an instruction.
  std::vector<Thread*> threads() const;

 private:
  std::vector<Thread*> all_threads() const;

  Tracer& tracer_;
  std::shared_ptr<AddressSpace> space_;
};

}  // namespace sprof
