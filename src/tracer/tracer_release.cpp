// Tracer: letting go of a thread, of a process, and of everything.
#include <sys/ptrace.h>

#include <algorithm>
#include <utility>

#include "arch/x86/syscalls.hpp"
#include "tracer/tracer.hpp"

namespace sprof {
namespace {

// Detaching leaves the thread a wake-up, which would interrupt any other call that it is entering.
bool can_be_detached(const Thread& thread) {
  if (!thread.is_at_call_entry) {
    return thread.stop != StopKind::Spawn && thread.stop != StopKind::VforkDone;
  }
  const auto registers = thread.registers();
  return registers && syscall_name(registers->abi(), registers->call_number()) == "ptrace";
}

}  // namespace

// Not while one of its calls depends on us.
bool Tracer::release(Thread& thread) {
  if (!can_be_detached(thread)) {
    if (!thread.is_at_call_entry) interrupt(thread);
    return false;
  }
  if (is_settled(thread.stop)) guard_.restart_if_disturbed(thread);
  if (guard_.is_guarding(thread.tid) || thread.state != RunState::Stopped) return false;
  // A thread that has been killed refuses, and stays ours until we have reaped it.
  ptrace(PTRACE_DETACH, thread.tid, nullptr, long{thread.signal_to_deliver});
  remove_thread(thread);
  return true;
}

void Tracer::undo_changes(Process& process) {
  for (TraceObserver* observer : observers_) {
    if (!process.is_whole || process.threads.empty()) return;
    contain([&] { observer->before_release(process); });
  }
}

void Tracer::defer(Thread* held, std::function<void()> job) {
  deferred_.emplace_back(held != nullptr ? held->tid : 0, std::move(job));
  if (held != nullptr) held->is_held = true;
  event_source_.call_in({});
}

void Tracer::run_deferred_jobs() {
  while (!deferred_.empty()) {
    const auto [tid, job] = std::move(deferred_.front());
    deferred_.pop_front();
    contain(job);
    const auto holds_it = [tid = tid](const auto& other) { return other.first == tid; };
    Thread* held = find_thread(tid);
    if (held == nullptr || std::any_of(deferred_.begin(), deferred_.end(), holds_it)) continue;
    held->is_held = false;
    finish_stop(*held);
  }
}

void Tracer::withdraw(Process& process, std::string reason, Thread* held) {
  defer(held, [this, pid = process.pid, reason = std::move(reason)] {
    const auto found = processes_.find(pid);
    if (found == processes_.end() || !withdrawn_.insert(pid).second) return;
    notes_.add_loss(pid, "sprof stopped tracing it, since " + reason);
    let_go(*found->second);
  });
}

void Tracer::let_go(Process& process) {
  process.is_followed = false;
  const Freeze freeze(*this, process);
  undo_changes(process);
  process.is_whole = false;
  for (Thread* thread : process.threads) {
    thread->is_to_be_released = true;
    guard_.let_go(*thread);
  }
}

void Tracer::detach() {
  constexpr std::chrono::milliseconds kLongestDetach(1500);
  if (std::exchange(is_detaching_, true)) return;
  std::vector<Thread*> abandoned;  // By a callback that threw.
  for (const auto& [tid, thread] : threads_) abandoned.push_back(thread.get());
  std::erase_if(abandoned, [](Thread* thread) { return thread->state != RunState::Stopped; });

  for (Process* process : processes()) undo_changes(*process);
  run_deferred_jobs();
  for (Thread* thread : abandoned) finish_stop(*thread);

  guard_sleepers_until_detach();
  guard_.wind_down();
  const auto is_on_its_way_to_a_stop = [](const auto& entry) {
    const Thread& thread = *entry.second;
    return thread.interrupt_pending && thread.state == RunState::Running && !thread.has_exited();
  };
  run_until(
      [&] {
        run_deferred_jobs();
        guard_.end_expired_waits();
        return guard_.is_idle() &&
               std::none_of(threads_.begin(), threads_.end(), is_on_its_way_to_a_stop);
      },
      kLongestDetach);
  park_endangered_sleepers();
}

}  // namespace sprof
