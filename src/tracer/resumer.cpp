#include "tracer/resumer.hpp"

#include <sys/ptrace.h>

#include <algorithm>
#include <utility>

#include "arch/x86/syscalls.hpp"
#include "tracer/transparency/signal_routing.hpp"

namespace sprof {
namespace {

// An interrupt's stop overtakes the SIGTRAP of a breakpoint that was hit just before it.
bool has_queued_trap(const Thread& thread) {
  const std::vector<siginfo_t> queued = thread.queued_signals(false);
  return std::any_of(queued.begin(), queued.end(), [&](const siginfo_t& info) {
    return info.si_signo == SIGTRAP && info.si_code > 0 &&
           (thread.signal_mask().value_or(0) & signal_bit(SIGTRAP)) == 0;
  });
}

// Detaching leaves the thread a wake-up, which would interrupt any other call that it is entering.
bool can_be_detached(const Thread& thread) {
  if (!thread.is_at_call_entry()) {
    return thread.stop != StopKind::Spawn && thread.stop != StopKind::VforkDone;
  }
  const auto registers = thread.registers();
  return registers && syscall_name(registers->abi(), registers->call_number()) == "ptrace";
}

}  // namespace

void Resumer::finish_stop(Thread& thread) {
  if (thread.state != RunState::Stopped || thread.is_in_callback) return;
  if (thread.is_held) {
    // In the middle of clone it can do nothing for us; it runs no code on its way to the next stop.
    if (thread.stop != StopKind::Spawn) return;
    thread.interrupt();
    return resume(thread);
  }
  if (thread.is_to_be_released && release(thread)) return;
  if (thread.process->space->freezes == 0) return resume(thread);
  if (!is_interrupt_stop(thread.stop)) {
    thread.interrupt();
    resume(thread);
  } else if (has_queued_trap(thread)) {
    thread.stop = StopKind::Paused;  // Even under job control: the trap stops it at once.
    resume(thread);
    // Another interrupt would overtake the trap again, for as long as the thread waits for a CPU.
    thread.interrupt_pending = true;
  }
}

void Resumer::resume(Thread& thread) {
  bool has_seen_no_signal = false;
  contain_failure([&] {
    activity_.on_resume(thread.tid);
    // One look at the queue serves let_others_take_signals too, unless a restart comes between.
    has_seen_no_signal = sleepers_.before_resuming(thread) && !calls_.is_guarding(thread.tid);
  });
  if (is_on_signal_path(thread.stop)) {
    calls_.restart_if_disturbed(thread);
    if (thread.state != RunState::Stopped) return;  // It was killed while the guard had it run.
    const bool is_bystander = thread.signal_to_deliver == 0 && thread.tid != thread.process->pid;
    if (is_bystander && !has_seen_no_signal && thread.stop != StopKind::JobControl &&
        !policy_.is_detaching) {
      SignalRouting::let_others_take_signals(thread);
    }
  }
  if (thread.stop == StopKind::JobControl) {
    // Resuming it would undo the user's Ctrl-Z.
    thread.state = RunState::Listening;
    ptrace(PTRACE_LISTEN, thread.tid, nullptr, nullptr);
    return;
  }
  thread.state =
      std::exchange(thread.awaits_vfork_child, false) ? RunState::InVfork : RunState::Running;
  ptrace(calls_.needs_system_call_stops(thread) ? PTRACE_SYSCALL : PTRACE_CONT, thread.tid, nullptr,
         long{thread.signal_to_deliver});
}

// Not while one of its calls depends on us.
bool Resumer::release(Thread& thread) {
  if (!can_be_detached(thread)) {
    if (!thread.is_at_call_entry()) thread.interrupt();
    return false;
  }
  if (is_on_signal_path(thread.stop)) calls_.restart_if_disturbed(thread);
  if (calls_.is_guarding(thread.tid) || thread.state != RunState::Stopped) return false;
  // A thread that has been killed refuses, and stays ours until we have reaped it.
  ptrace(PTRACE_DETACH, thread.tid, nullptr, long{thread.signal_to_deliver});
  tracees_.remove_thread(thread);
  return true;
}

void Resumer::defer(Thread* held, std::function<void()> job) {
  deferred_.push_back({held != nullptr ? held->tid : 0, std::move(job)});
  if (held != nullptr) held->is_held = true;
}

void Resumer::run_deferred_jobs() {
  while (!deferred_.empty()) {
    const DeferredJob job = std::move(deferred_.front());
    deferred_.pop_front();
    contain_failure(job.run);
    Thread* held = tracees_.find_thread(job.held);
    // After an exec, the id may be that of another thread, which a later job holds.
    const auto holds_it = [&](const DeferredJob& other) { return other.held == job.held; };
    if (held == nullptr || std::any_of(deferred_.begin(), deferred_.end(), holds_it)) continue;
    held->is_held = false;
    finish_stop(*held);
  }
}

}  // namespace sprof
