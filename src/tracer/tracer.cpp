#include "tracer/tracer.hpp"

#include <algorithm>

#include "tracer/inject/remote_calls.hpp"
#include "tracer/privileged_exec.hpp"

namespace sprof {
namespace {

// On a crowded machine either side may have had no CPU for the whole of a detach. A thread that we
// left with our registers would see EINTR or a wrong count, so wait on for any that can still stop.
void await_guarded_calls(Waiter& waiter, const TraceeTable& tracees, CallGuard& calls) {
  constexpr std::chrono::seconds kLongestStarvation(10);
  const auto will_stop = [&](const Thread* thread) {
    if (!calls.is_guarding(thread->tid)) return false;
    const char state = status_of(thread->tid).state;
    return state == 'R' || state == 'S' || (state == 't' && thread->state != RunState::Stopped);
  };
  if (calls.is_idle()) return;
  waiter.run_until(
      [&] {
        calls.end_expired_waits();
        const std::vector<Thread*> threads = tracees.threads();
        return std::none_of(threads.begin(), threads.end(), will_stop);
      },
      kLongestStarvation);
}

}  // namespace

Tracer::Tracer(EventLoop& loop, Activity& activity, Notes& notes, bool follow_children)
    : activity_(activity),
      notes_(notes),
      policy_{.follows_children = follow_children},
      tracees_(activity, observers_,
               {[this](pid_t tid) {
                  calls_.forget_thread(tid);
                  signals_.forget_thread(tid);
                },
                [this](Process& process) {
                  spawns_.adopt_unreported(process);
                  calls_.forget_process(process.pid);
                  sleepers_.forget_process(process.pid);
                }}),
      waiter_(
          loop, tracees_, [this](const ChildEvent& event) { stops_.handle(event); },
          [this] { resumer_.run_deferred_jobs(); }),
      calls_(loop, activity, notes,
             {[this](pid_t tid) {
                if (Thread* thread = find_thread(tid)) thread->interrupt();
              },
              [this](Thread& thread, int descriptor) {
                RemoteCalls calls(*this, thread);
                return ask_thread_about_file(calls, thread, descriptor);
              },
              [this](Process& process, const std::string& reason) { withdraw(process, reason); }}),
      sleepers_(tracees_, calls_),
      resumer_(policy_, activity, tracees_, calls_, sleepers_),
      seizer_(loop, policy_, tracees_, observers_, waiter_, sleepers_),
      borrower_(activity, waiter_),
      spawns_(loop, shared_parts()),
      stops_({shared_parts(), activity, sleepers_, spawns_, borrower_},
             {[this](pid_t pid, const siginfo_t& exit) { on_exit(pid, exit); },
              [this](Thread& thread) { exec_again(*this, thread); }}) {
  Access::can_suspend_filters();  // Reads our own standing while descriptors are plentiful.
}

SpawnHandler::Parts Tracer::shared_parts() {
  return {policy_, notes_, tracees_, observers_, waiter_, resumer_, calls_, signals_};
}

void Tracer::resume_early(Thread& thread) {
  thread.is_in_callback = false;
  resumer_.finish_stop(thread);
}

void Tracer::defer(Thread* held, std::function<void()> job) {
  resumer_.defer(held, std::move(job));
  waiter_.request_turn();
}

void Tracer::release_if_alone(Thread& thread) {
  if (!thread.process->is_traced_whole()) thread.is_to_be_released = true;
}

void Tracer::withdraw(Process& process, std::string reason, Thread* held) {
  defer(held, [this, pid = process.pid, reason = std::move(reason)] {
    Process* found = tracees_.find_process(pid);
    if (found == nullptr || !tracees_.mark_withdrawn(pid)) return;
    notes_.add_loss(pid, "sprof stopped tracing it, since " + reason);
    release_process(*found);
  });
}

void Tracer::release_process(Process& process) {
  process.stop_recording();
  const Freeze freeze(*this, process);
  observers_.undo_changes(process);
  process.tracing = Tracing::Releasing;
  for (Thread* thread : process.threads) {
    thread->is_to_be_released = true;
    calls_.release(*thread);
  }
}

void Tracer::detach() {
  constexpr std::chrono::milliseconds kLongestDetach(1500);
  if (std::exchange(policy_.is_detaching, true)) return;
  std::vector<Thread*> abandoned = tracees_.threads();  // By a callback that threw.
  std::erase_if(abandoned, [](Thread* thread) { return thread->state != RunState::Stopped; });

  for (Process* process : processes()) observers_.undo_changes(*process);
  resumer_.run_deferred_jobs();
  for (Thread* thread : abandoned) resumer_.finish_stop(*thread);

  sleepers_.before_detach();
  calls_.begin_detach();
  const auto is_on_its_way_to_a_stop = [](const Thread* thread) {
    return thread->interrupt_pending && thread->state == RunState::Running && !thread->has_exited();
  };
  waiter_.run_until(
      [&] {
        resumer_.run_deferred_jobs();
        calls_.end_expired_waits();
        const std::vector<Thread*> threads = tracees_.threads();
        return calls_.is_idle() &&
               std::none_of(threads.begin(), threads.end(), is_on_its_way_to_a_stop);
      },
      kLongestDetach);
  await_guarded_calls(waiter_, tracees_, calls_);
  leave_sleepers_at_risk_stopped();
}

// The threads wait in a stop, with their calls handed over, and our exit resumes them.
void Tracer::leave_sleepers_at_risk_stopped() {
  for (Process* process : processes()) {
    if (process->sleeper_risk != SleeperRisk::IgnoredSignals) continue;
    const Freeze freeze(*this, *process);
    ++process->space->freezes;
    for (Thread* thread : freeze.threads()) calls_.hand_over_for_good(*thread);
  }
}

}  // namespace sprof
