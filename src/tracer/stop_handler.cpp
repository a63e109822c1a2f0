#include "tracer/stop_handler.hpp"

#include <fmt/core.h>

#include "os/procfs.hpp"
#include "tracer/inject/stepper.hpp"
#include "tracer/privileged_exec.hpp"
#include "tracer/seizer.hpp"

namespace sprof {
namespace {

bool only_stops(const Thread& thread, int signal) {
  if (signal != SIGTSTP && signal != SIGTTIN && signal != SIGTTOU) return signal == SIGSTOP;
  return (status_of(thread.tid).caught_signals & signal_bit(signal)) == 0;
}

}  // namespace

void StopHandler::handle_exit(const ChildEvent& event) {
  Thread* thread = parts_.tracees.find_thread(event.tid());
  if (thread == nullptr || thread->tid == thread->process->pid) {
    contain_failure([&] { hooks_.on_process_exit(event.tid(), event.info); });
  }
  if (thread != nullptr) parts_.tracees.remove_thread(*thread);
  parts_.spawns.forget(event.tid());
  ChildEvents::collect(event.tid(), false);
}

void StopHandler::handle_stop(const ChildEvent& event) {
  const StopKind kind = classify_stop(event.stop_code());
  Thread* found = parts_.tracees.find_thread(event.tid());
  if (found != nullptr && found->state == RunState::Stopped &&
      (found->is_at_call_entry() ? StopKind::SystemCall : found->stop) == kind) {
    ChildEvents::collect(event.tid(), true);  // We are holding it, and have seen this before.
    return;
  }
  pid_t former_tid = 0;
  if (kind == StopKind::Exec) {
    // After a change of id, the kernel takes no request until the stop has been collected.
    ChildEvents::collect(event.tid(), true);
    former_tid = event_message(event.tid());
    found = parts_.tracees.rename_after_exec(event.tid(), former_tid);
  }
  if (found == nullptr) return parts_.spawns.hold_unreported(event);

  Thread& thread = *found;
  thread.enter_stop(event.stop_code());
  if (const auto registers = thread.process->abi_is_guessed ? thread.registers() : std::nullopt) {
    thread.process->abi = registers->abi();
    thread.process->abi_is_guessed = false;
  }
  contain_failure([&] { parts_.activity.on_stop(thread.tid); });
  run_callbacks(thread, kind, former_tid);
  parts_.resumer.finish_stop(thread);
}

// `kind` is that of the stop as it came: a callback may run the thread on to another.
void StopHandler::run_callbacks(Thread& thread, StopKind kind, pid_t former_tid) {
  const bool was_interrupted = std::exchange(thread.interrupt_pending, false);
  const CallbackScope scope(thread);
  if (is_on_signal_path(kind)) parts_.calls.on_signal_path_stop(thread);
  if (kind == StopKind::Signal && thread.signal_to_deliver != 0) handle_signal(thread);
  if (kind == StopKind::Spawn) parts_.spawns.on_spawn_stop(thread);
  if (kind == StopKind::Exec) handle_exec(thread, former_tid);
  if (kind == StopKind::SystemCall) {
    if (const auto registers = parts_.calls.on_system_call_stop(thread, was_interrupted)) {
      parts_.observers.notify(&TraceObserver::on_system_call, thread, *registers);
    }
  }
  parts_.borrower.on_stop(thread);
  const bool was_claimed = kind == StopKind::Signal && thread.signal_to_deliver == 0;
  for (TraceObserver* observer : parts_.observers) {
    if ((!was_interrupted && !was_claimed) || thread.state != RunState::Stopped) break;
    contain_failure([&] { observer->on_interrupted(thread); });
  }
}

void StopHandler::handle_signal(Thread& thread) {
  auto info = thread.signal_info();
  if (!info) return;
  info = parts_.signals.original_of(thread, *info);
  // Withheld while observers decide, so that a remote call of theirs does not deliver it.
  const int signal = std::exchange(thread.signal_to_deliver, 0);
  // No code of the target's runs for a stop signal. And the kernel remembers that a SIGCONT has
  // cancelled it only while the thread stays in this very stop, so no observer may step it.
  if (!only_stops(thread, signal) &&
      parts_.observers.offer_signal(thread, *info) == SignalFate::Suppress)
    return;
  contain_failure([&] { parts_.sleepers.on_signal(thread, signal); });
  if (!parts_.policy.is_detaching && parts_.signals.pass_to_main_thread(thread, *info)) return;
  if (enter_signal_stop(parts_.waiter, thread) && thread.set_signal_info(*info)) {
    thread.signal_to_deliver = signal;
  }
}

void StopHandler::handle_exec(Thread& thread, pid_t former_tid) {
  Process& process = *thread.process;
  parts_.spawns.adopt_unreported(process);
  process.space = parts_.tracees.open_space(thread.tid);
  process.abi = thread.registers().value_or(Registers{}).abi();
  const bool lost_privilege = tracing_withholds_privilege(proc_path(thread.tid, "exe"), thread.tid);
  if (process.tracing == Tracing::Whole &&
      (!may_record_program(thread, lost_privilege) || parts_.policy.is_detaching)) {
    process.stop_recording();
  }
  if (process.is_launching()) {
    // An Error here is a refusal, and ends the command before its first instruction.
    for (TraceObserver* observer : parts_.observers) observer->on_exec(thread, former_tid);
    process.role = Role::Named;
  } else {
    parts_.observers.notify(&TraceObserver::on_exec, thread, former_tid);
  }
  if (process.tracing == Tracing::Whole) return;
  parts_.observers.undo_changes(process);
  if (lost_privilege && thread.state == RunState::Stopped) hooks_.exec_again(thread);
  thread.is_to_be_released = true;
}

// If not, a note says why.
bool StopHandler::may_record_program(const Thread& thread, bool lost_privilege) {
  Result<> allowed;
  contain_failure([&] { allowed = parts_.policy.check_program(thread.tid); });
  if (lost_privilege) {
    allowed = Failure("it is set-uid or has capabilities, which tracing would withhold");
  }
  if (!allowed) {
    const std::string program = read_link(proc_path(thread.tid, "exe"));
    parts_.notes.add(fmt::format("{} was not traced: {}", program, allowed.reason()));
    return false;
  }
  const Result<> open = check_memory_is_open(thread);
  if (!open)
    parts_.notes.add_loss(thread.process->pid, "it was not traced, since " + open.reason());
  return static_cast<bool>(open);
}

}  // namespace sprof
