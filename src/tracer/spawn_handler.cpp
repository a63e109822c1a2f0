#include "tracer/spawn_handler.hpp"

#include <sched.h>
#include <sys/ptrace.h>

#include <algorithm>

#include "arch/x86/syscalls.hpp"
#include "tracer/seizer.hpp"

namespace sprof {
namespace {

constexpr std::chrono::seconds kLongestUnreported(1);

uint64_t clone_flags_of(const Thread& parent) {
  const auto registers = parent.registers();
  if (!registers) return 0;
  const std::string_view call = syscall_name(registers->abi(), registers->call_number());
  const uint64_t argument = registers->call_argument(0);
  if (call == "clone3") return parent.memory().read_word(RuntimeAddress(argument), 8).value_or(0);
  if (call == "clone") return argument;
  return call == "vfork" ? CLONE_VM | CLONE_VFORK : 0;
}

}  // namespace

void SpawnHandler::on_spawn_stop(Thread& parent) {
  const pid_t tid = event_message(parent.tid);
  const uint64_t flags = clone_flags_of(parent);
  parent.awaits_vfork_child = (flags & CLONE_VFORK) != 0;
  if (tid == 0) return;
  if ((flags & CLONE_THREAD) != 0) {
    parts_.calls.watch(parent);
  } else {
    parts_.signals.note_child_of(parent);
  }
  // The parent stays put meanwhile, so that observers can still copy what the child inherited.
  const auto held = unreported_.extract(tid);
  const auto stop_code = held ? held.mapped().stop_code : parts_.waiter.await_stop(tid);
  if (stop_code) handle_first_stop(tid, *stop_code, *parent.process, flags);
}

void SpawnHandler::handle_first_stop(pid_t tid, int stop_code, Process& parent,
                                     uint64_t clone_flags) {
  const bool is_thread = (clone_flags & CLONE_THREAD) != 0;
  const bool shares_memory = (clone_flags & CLONE_VM) != 0;
  TraceeTable& tracees = parts_.tracees;
  Process& process =
      is_thread ? parent
                : tracees.add_process(tid, shares_memory ? parent.space : tracees.open_space(tid),
                                      parent.abi);
  Thread& thread = tracees.add_thread(process, tid);
  thread.enter_stop(stop_code);
  {
    const CallbackScope scope(thread);
    if (is_thread) {
      thread.is_to_be_released = !process.is_traced_whole();
      parts_.calls.watch(thread);
    } else {
      start_process(thread, parent, shares_memory);
    }
    parts_.observers.notify(&TraceObserver::on_thread_start, thread);
    // Undoing changes in shared memory would take them from the parent too: wait for the exec.
    if (!is_thread && !process.is_recorded() && (!shares_memory || parts_.policy.is_detaching)) {
      parts_.observers.undo_changes(process);
      thread.is_to_be_released = !shares_memory;
    }
  }
  parts_.resumer.finish_stop(thread);
}

void SpawnHandler::start_process(Thread& thread, Process& parent, bool shares_memory) {
  Process& process = *thread.process;
  process.space->syscall_instruction = parent.space->syscall_instruction;
  process.began_with_our_filters = parent.began_with_our_filters;
  if (!parts_.policy.follows_children || !parent.is_recorded() || parts_.policy.is_detaching) {
    process.stop_recording();
  } else if (const auto open = shares_memory ? Result<>() : check_memory_is_open(thread); !open) {
    parts_.notes.add_loss(process.pid, "it was not traced, since " + open.reason());
    process.stop_recording();
  }
  parts_.observers.notify(&TraceObserver::on_fork, thread, parent);
}

void SpawnHandler::hold_unreported(const ChildEvent& first_stop) {
  const pid_t tid = first_stop.tid();
  ChildEvents::collect(tid, true);
  const TaskStatus status = status_of(tid);
  unreported_[tid] = {first_stop.stop_code(), status.pid == tid ? status.parent : 0, now()};
  timer_.call_by(now() + kLongestUnreported);
}

void SpawnHandler::adopt_unreported(Process& parent) {
  const auto is_child = [&](const auto& entry) { return entry.second.parent == parent.pid; };
  for (auto child = unreported_.begin();
       (child = std::find_if(unreported_.begin(), unreported_.end(), is_child)) !=
       unreported_.end();) {
    const auto adopted = unreported_.extract(child);
    handle_first_stop(adopted.key(), adopted.mapped().stop_code, parent, 0);
  }
}

// A creator that is killed at the wrong moment never reports its child.
void SpawnHandler::detach_expired() {
  std::erase_if(unreported_, [](const auto& entry) {
    if (now() - entry.second.since < kLongestUnreported) return false;
    ptrace(PTRACE_DETACH, entry.first, nullptr, 0);
    return true;
  });
  if (!unreported_.empty()) timer_.call_in(kLongestUnreported);
}

}  // namespace sprof
