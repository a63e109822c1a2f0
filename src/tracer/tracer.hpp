#pragma once

#include <functional>
#include <vector>

#include "base/result.hpp"
#include "os/event_loop.hpp"
#include "os/notes.hpp"
#include "tracer/access.hpp"
#include "tracer/freeze.hpp"
#include "tracer/seizer.hpp"
#include "tracer/stop_handler.hpp"

namespace sprof {

// The one place that waits for threads and resumes them. It forwards signals and job control,
// follows threads, forks and execs, and hides its own stops from the target's system calls. Each of
// those jobs has a class; this one joins them, and is what clocks and probes talk to.
//
// It lives on a thread of its own, with SIGCHLD blocked, and that thread must end after detach():
// PTRACE_DETACH needs a stop, which would disturb every sleeper, but a tracer's exit does not.
class Tracer {
 public:
  Tracer(EventLoop& loop, Activity& activity, Notes& notes, bool follow_children);

  void add_observer(TraceObserver& observer, ObserverRank rank) { observers_.add(observer, rank); }

  // Hears of every process that ends as our child or tracee, traced or not, before it is reaped.
  std::function<void(pid_t, const siginfo_t&)> on_exit = [](pid_t, const siginfo_t&) {};

  // `check` fails if the program of a thread must run untraced.
  void check_programs_with(std::function<Result<>(pid_t tid)> check) {
    policy_.check_program = std::move(check);
  }

  // These stop nothing. A single thread is traced until it ends or execs.
  Result<> trace_process(pid_t pid, Role role) { return seizer_.seize_process(pid, role); }
  Result<> trace_thread(pid_t pid, pid_t tid) { return seizer_.seize_thread(pid, tid); }

  Thread* find_thread(pid_t tid) const { return tracees_.find_thread(tid); }
  std::vector<Process*> processes() const { return tracees_.processes(); }

  void resume_early(Thread& thread);  // From on_interrupted, once the thread is no longer needed.
  void watch_system_calls(Thread& thread, unsigned at_least = 0) { calls_.watch(thread, at_least); }

  // Runs `job` from the event loop, outside every callback and Freeze. `held`, a stopped thread or
  // null, stays as it is until then.
  void defer(Thread* held, std::function<void()> job);

  // Soon has observers undo their changes to a process, lets it run untraced, and notes why.
  void withdraw(Process& process, std::string reason, Thread* held = nullptr);

  // Runs `job` on one stopped thread of the process, chosen so as to disturb the least.
  void borrow_thread(Process& process, const ThreadBorrower::Job& job) {
    borrower_.borrow(process, job);
  }

  // Lets a thread that was seized alone go at its next stop; leaves any other as it is.
  static void release_if_alone(Thread& thread);

  // Has observers undo their changes, and leaves no thread that depends on us.
  void detach();
  bool is_detaching() const { return policy_.is_detaching; }

  // For the classes that stop, run or wait for threads themselves, such as Freeze and RemoteCalls.
  Activity& activity() { return activity_; }
  Waiter& waiter() { return waiter_; }
  Resumer& resumer() { return resumer_; }
  Seizer& seizer() { return seizer_; }

 private:
  SpawnHandler::Parts shared_parts();
  void release_process(Process& process);
  void leave_sleepers_at_risk_stopped();

  Activity& activity_;
  Notes& notes_;
  TracingPolicy policy_;
  ObserverList observers_;
  TraceeTable tracees_;
  Waiter waiter_;
  CallGuard calls_;
  SignalRouting signals_;
  SleeperGuard sleepers_;
  Resumer resumer_;
  Seizer seizer_;
  ThreadBorrower borrower_;
  SpawnHandler spawns_;
  StopHandler stops_;
};

}  // namespace sprof
