// Tracer: what each event means.
#include <fmt/core.h>
#include <sched.h>
#include <sys/ptrace.h>

#include <algorithm>

#include "arch/x86/syscalls.hpp"
#include "os/procfs.hpp"
#include "tracer/privileged_exec.hpp"
#include "tracer/tracer.hpp"

namespace sprof {
namespace {

pid_t event_message(pid_t tid) {
  unsigned long message = 0;
  ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &message);
  return static_cast<pid_t>(message);
}

uint64_t clone_flags_of(const Thread& parent) {
  const auto registers = parent.registers();
  if (!registers) return 0;
  const std::string_view call = syscall_name(registers->abi(), registers->call_number());
  const uint64_t argument = registers->call_argument(0);
  if (call == "clone3") return parent.memory().read_word(RuntimeAddress(argument), 8).value_or(0);
  if (call == "clone") return argument;
  return call == "vfork" ? CLONE_VM | CLONE_VFORK : 0;
}

// An interrupt's stop overtakes the SIGTRAP of a breakpoint that was hit just before it.
bool has_queued_trap(const Thread& thread) {
  const std::vector<siginfo_t> queued = thread.queued_signals(false);
  return std::any_of(queued.begin(), queued.end(), [&](const siginfo_t& info) {
    return info.si_signo == SIGTRAP && info.si_code > 0 &&
           (thread.signal_mask().value_or(0) & signal_bit(SIGTRAP)) == 0;
  });
}

// Marks a thread for the length of its stop's callbacks, even if one of them throws.
class CallbackScope {
 public:
  explicit CallbackScope(Thread& thread) : thread_(thread) { thread_.is_in_callback = true; }
  CallbackScope(const CallbackScope&) = delete;
  CallbackScope& operator=(const CallbackScope&) = delete;
  ~CallbackScope() { thread_.is_in_callback = false; }

 private:
  Thread& thread_;
};

}  // namespace

void Tracer::handle_exit(const ChildEvent& event) {
  Thread* thread = find_thread(event.tid());
  if (thread == nullptr || thread->tid == thread->process->pid) {
    contain([&] { on_exit(event.tid(), event.info); });
  }
  if (thread != nullptr) remove_thread(*thread);
  strays_.erase(event.tid());
  ChildEvents::collect(event.tid(), false);
}

void Tracer::handle_stop(const ChildEvent& event) {
  const StopKind kind = classify_stop(event.stop_code());
  Thread* found = find_thread(event.tid());
  if (found != nullptr && found->state == RunState::Stopped && found->stop == kind) {
    ChildEvents::collect(event.tid(), true);  // We are holding it, and have seen this before.
    return;
  }
  pid_t former_tid = 0;
  if (kind == StopKind::Exec) {
    // After a change of id, the kernel takes no request until the stop has been collected.
    ChildEvents::collect(event.tid(), true);
    former_tid = event_message(event.tid());
    found = rename_after_exec(event.tid(), former_tid);
  }
  if (found == nullptr) return hold_stray(event);

  Thread& thread = *found;
  thread.enter_stop(event.stop_code());
  if (const auto registers = thread.process->abi_is_guessed ? thread.registers() : std::nullopt) {
    thread.process->abi = registers->abi();
    thread.process->abi_is_guessed = false;
  }
  contain([&] { activity_.on_stop(thread.tid); });
  const bool was_interrupted = std::exchange(thread.interrupt_pending, false);
  {
    const CallbackScope scope(thread);
    if (is_settled(kind)) guard_.on_settled_stop(thread);
    if (kind == StopKind::Signal) handle_signal(thread);
    if (kind == StopKind::Spawn) handle_spawn(thread);
    if (kind == StopKind::Exec) handle_exec(thread, former_tid);
    if (kind == StopKind::SystemCall) {
      if (const auto registers = guard_.on_system_call_stop(thread, was_interrupted)) {
        notify(&TraceObserver::on_system_call, thread, *registers);
      }
    }
    if (jobs_.contains(thread.tid)) {
      contain([&] {
        is_settled(thread.stop) ? jobs_.extract(thread.tid).mapped()(thread) : interrupt(thread);
      });
    }
    const bool was_claimed = kind == StopKind::Signal && thread.signal_to_deliver == 0;
    for (TraceObserver* observer : observers_) {
      if ((!was_interrupted && !was_claimed) || thread.state != RunState::Stopped) break;
      contain([&] { observer->on_interrupted(thread); });
    }
  }
  finish_stop(thread);
}

void Tracer::handle_signal(Thread& thread) {
  auto info = thread.signal_info();
  if (!info) return;
  info = routing_.original_of(thread, *info);
  // Withheld while observers decide, so that a remote call of theirs does not deliver it.
  const int signal = std::exchange(thread.signal_to_deliver, 0);
  for (TraceObserver* observer : observers_) {
    SignalFate fate = SignalFate::Deliver;
    contain([&] { fate = observer->on_signal(thread, *info); });
    if (fate == SignalFate::Suppress) return;
  }
  contain([&] { guard_sleepers(thread, signal); });
  if (!is_detaching_ && routing_.pass_to_main_thread(thread, *info)) return;
  if (enter_signal_stop(thread) && thread.set_signal_info(*info)) thread.signal_to_deliver = signal;
}

// A signal can be delivered only from a signal stop, and remote calls end in another kind.
bool Tracer::enter_signal_stop(Thread& thread) {
  constexpr int kCarrier = SIGURG;  // Harmless if we die.
  if (thread.state != RunState::Stopped) return false;
  if (thread.stop == StopKind::Signal) return true;
  const auto mask = thread.signal_mask();
  if (!mask || !thread.set_signal_mask(~signal_bit(kCarrier)) ||
      !send_signal(thread.process->pid, thread.tid, kCarrier)) {
    return false;
  }
  while (thread.signal_to_deliver != kCarrier) {
    thread.state = RunState::Running;
    ptrace(PTRACE_CONT, thread.tid, nullptr, long{thread.signal_to_deliver});
    const auto code = await_stop(thread.tid);
    if (!code) return false;
    thread.enter_stop(*code);
  }
  return thread.set_signal_mask(*mask);
}

void Tracer::handle_spawn(Thread& parent) {
  const pid_t tid = event_message(parent.tid);
  const uint64_t flags = clone_flags_of(parent);
  parent.awaits_vfork_child = (flags & CLONE_VFORK) != 0;
  if (tid == 0) return;
  if ((flags & CLONE_THREAD) != 0) {
    guard_.watch(parent);
  } else {
    parent.has_made_child = true;
  }
  // The parent stays put meanwhile, so that observers can still copy what the child inherited.
  const auto stray = strays_.extract(tid);
  const auto stop_code = stray ? stray.mapped().stop_code : await_stop(tid);
  if (stop_code) handle_first_stop(tid, *stop_code, *parent.process, flags);
}

void Tracer::handle_first_stop(pid_t tid, int stop_code, Process& parent, uint64_t clone_flags) {
  const bool is_thread = (clone_flags & CLONE_THREAD) != 0;
  const bool shares_memory = (clone_flags & CLONE_VM) != 0;
  Process& process =
      is_thread ? parent
                : add_process(tid, shares_memory ? parent.space : open_space(tid), parent.abi);
  Thread& thread = add_thread(process, tid);
  thread.enter_stop(stop_code);
  {
    const CallbackScope scope(thread);
    if (is_thread) {
      thread.is_to_be_released = !process.is_whole;
      guard_.watch(thread);
    } else {
      process.space->syscall_instruction = parent.space->syscall_instruction;
      process.began_with_our_filters = parent.began_with_our_filters;
      process.is_followed = follow_children_ && parent.is_followed && !is_detaching_;
      const bool needs_checking = process.is_followed && !shares_memory;
      if (const Obstacle obstacle = needs_checking ? obstacle_to_following(thread) : std::nullopt) {
        notes_.add_loss(tid, "it was not traced, since " + *obstacle);
        process.is_followed = false;
      }
      notify(&TraceObserver::on_fork, thread, parent);
    }
    notify(&TraceObserver::on_thread_start, thread);
    // Undoing changes in shared memory would take them from the parent too: wait for the exec.
    if (!is_thread && !process.is_followed && (!shares_memory || is_detaching_)) {
      undo_changes(process);
      thread.is_to_be_released = !shares_memory;
    }
  }
  finish_stop(thread);
}

void Tracer::hold_stray(const ChildEvent& event) {
  ChildEvents::collect(event.tid(), true);
  const TaskStatus status = status_of(event.tid());
  strays_[event.tid()] = {event.stop_code(), status.pid == event.tid() ? status.parent : 0, now()};
  tidy_timer_.call_by(now() + kLongestStray);
}

void Tracer::adopt_strays_of(Process& parent) {
  const auto is_child = [&](const auto& entry) { return entry.second.parent == parent.pid; };
  for (auto stray = strays_.begin();
       (stray = std::find_if(strays_.begin(), strays_.end(), is_child)) != strays_.end();) {
    const auto adopted = strays_.extract(stray);
    handle_first_stop(adopted.key(), adopted.mapped().stop_code, parent, 0);
  }
}

// Whichever thread calls exec takes the leader's id, and the leader vanishes without a report.
Thread* Tracer::rename_after_exec(pid_t pid, pid_t former_tid) {
  Thread* thread = find_thread(former_tid);
  if (thread == nullptr) return nullptr;
  for (Thread* other : std::vector(thread->process->threads)) {
    if (other != thread) remove_thread(*other);
  }
  guard_.forget_thread(former_tid);
  if (former_tid == pid) return thread;
  activity_.remove(former_tid);
  activity_.add(pid, pid);
  threads_[pid] = std::move(threads_.extract(former_tid).mapped());
  thread->tid = pid;
  return thread;
}

void Tracer::handle_exec(Thread& thread, pid_t former_tid) {
  Process& process = *thread.process;
  adopt_strays_of(process);
  process.space = open_space(thread.tid);
  process.abi = thread.registers().value_or(Registers{}).abi();
  const bool lost_privilege = tracing_withholds_privilege(proc_path(thread.tid, "exe"), thread.tid);
  if (process.is_whole && process.is_followed) {
    Obstacle reason;
    contain([&] { reason = reason_to_release(thread.tid); });
    if (lost_privilege) reason = "it is set-uid or has capabilities, which tracing would withhold";
    if (reason) {
      const std::string program = read_link(proc_path(thread.tid, "exe"));
      notes_.add(fmt::format("{} was not traced: {}", program, *reason));
    } else if ((reason = obstacle_to_following(thread))) {
      notes_.add_loss(process.pid, "it was not traced, since " + *reason);
    }
    process.is_followed = !reason && !is_detaching_;
  }
  if (process.is_being_launched) {
    // An Error here is a refusal, and ends the command before its first instruction.
    for (TraceObserver* observer : observers_) observer->on_exec(thread, former_tid);
  } else {
    notify(&TraceObserver::on_exec, thread, former_tid);
  }
  process.is_being_launched = false;
  if (process.is_whole && process.is_followed) return;
  undo_changes(process);
  if (lost_privilege && thread.state == RunState::Stopped) exec_again(*this, thread);
  thread.is_to_be_released = true;
}

void Tracer::finish_stop(Thread& thread) {
  if (thread.state != RunState::Stopped || thread.is_in_callback) return;
  if (thread.is_held) {
    // In the middle of clone it can do nothing for us; it runs no code on its way to the next stop.
    if (thread.stop != StopKind::Spawn) return;
    interrupt(thread);
    return resume(thread);
  }
  if (thread.is_to_be_released && release(thread)) return;
  if (thread.process->space->freezes == 0) return resume(thread);
  if (thread.stop != StopKind::Paused && thread.stop != StopKind::JobControl) {
    interrupt(thread);
    resume(thread);
  } else if (has_queued_trap(thread)) {
    thread.stop = StopKind::Paused;  // Even under job control: the trap stops it at once.
    resume(thread);
    // Another interrupt would overtake the trap again, for as long as the thread waits for a CPU.
    thread.interrupt_pending = true;
  }
}

void Tracer::resume(Thread& thread) {
  contain([&] {
    activity_.on_resume(thread.tid);
    guard_sleepers_before_resuming(thread);
  });
  if (is_settled(thread.stop)) {
    guard_.restart_if_disturbed(thread);
    if (thread.state != RunState::Stopped) return;  // It was killed while the guard had it run.
    const bool is_bystander = thread.signal_to_deliver == 0 && thread.tid != thread.process->pid;
    if (is_bystander && thread.stop != StopKind::JobControl && !is_detaching_) {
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
  ptrace(guard_.needs_system_call_stops(thread) ? PTRACE_SYSCALL : PTRACE_CONT, thread.tid, nullptr,
         long{thread.signal_to_deliver});
}

void Tracer::resume_early(Thread& thread) {
  thread.is_in_callback = false;
  finish_stop(thread);
}

void Tracer::interrupt(Thread& thread) {
  if (thread.interrupt_pending || thread.state == RunState::Gone) return;
  thread.interrupt_pending = ptrace(PTRACE_INTERRUPT, thread.tid, nullptr, nullptr) == 0;
}

}  // namespace sprof
