#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>

#include <csignal>
#include <memory>
#include <optional>
#include <vector>

#include "arch/x86/registers.hpp"
#include "os/procfs.hpp"
#include "os/target_memory.hpp"
#include "tracer/stop.hpp"

namespace sprof {

struct Thread;

// Shared by the processes of a vfork; replaced at exec.
struct AddressSpace {
  explicit AddressSpace(pid_t tid) : memory(tid), mappings(tid) {}

  TargetMemory memory;
  KeptMappings mappings;
  RuntimeAddress syscall_instruction;  // Found on first use by RemoteCalls.
  int freezes = 0;
};

// How a process came to be recorded.
enum class Role {
  Launched,    // Started by sprof. It becomes Named once observers have accepted its first exec.
  Named,       // On the command line.
  Descendant,  // Of one of those.
};

// How much of a process is traced, and what for.
enum class Tracing {
  Whole,          // Every thread, and every child from its birth.
  Unrecorded,     // The same, but only until our changes to it can be undone.
  SingleThreads,  // Those that a sampler has asked for.
  Releasing,      // Each thread until its next stop.
};

// Whether seccomp might kill a process for resuming a sleep; see SleeperGuard.
enum class SleeperRisk {
  None,
  UnknownFilter,   // At attach it had a filter that may forbid restart_syscall.
  IgnoredSignals,  // It has such a filter, and gets signals that wake its sleepers.
};

// The tracer owns processes and threads. One that ends stays in memory, marked, until control is
// back in the event loop: a reference is good for the length of a callback, and no longer.
struct Process {
  pid_t pid = 0;
  Abi abi = Abi::X86_64;
  std::shared_ptr<AddressSpace> space;
  std::vector<Thread*> threads;  // Empty once the process has ended or been released.
  Role role = Role::Descendant;
  Tracing tracing = Tracing::Whole;
  SleeperRisk sleeper_risk = SleeperRisk::None;
  bool abi_is_guessed = false;  // Until a stop: its program may have been closed to us at attach.
  bool began_with_our_filters = false;

  bool is_named() const { return role != Role::Descendant; }
  bool is_launching() const { return role == Role::Launched; }
  bool is_traced_whole() const {
    return tracing == Tracing::Whole || tracing == Tracing::Unrecorded;
  }
  bool is_recorded() const {
    return tracing == Tracing::Whole || tracing == Tracing::SingleThreads;
  }
  bool is_measured() const { return is_recorded() && !is_launching(); }
  void stop_recording() { tracing = is_traced_whole() ? Tracing::Unrecorded : Tracing::Releasing; }
};

long ptrace_options(Tracing tracing);

enum class RunState {
  Running,    // Or asleep; at any rate not stopped by us.
  Stopped,    // Ours to read and change.
  Listening,  // Stopped by job control, and will go on at SIGCONT.
  InVfork,    // Cannot stop, nor run, until its child execs or exits.
  Gone,
};

// glibc makes this an enumeration, and musl an int.
using PtraceRequest = decltype(PTRACE_CONT);

bool send_signal(pid_t pid, pid_t tid, int signal);

// In a stop for a spawn, the new thread; for an exec, the id that the thread had before.
pid_t event_message(pid_t tid);

struct Thread {
  pid_t tid = 0;
  Process* process = nullptr;
  RunState state = RunState::Running;
  StopKind stop = StopKind::Paused;  // The current or latest stop.
  int signal_to_deliver = 0;
  bool interrupt_pending = false;
  bool awaits_vfork_child = false;  // From the report of the vfork until it is resumed.
  bool is_held = false;             // It stays stopped until the jobs deferred for it have run.
  bool is_to_be_released = false;
  bool is_in_callback = false;  // Its stop is being handled further up our stack.

  // Each request costs the stopped thread time, so its registers are fetched once a stop.
  mutable std::optional<Registers> fetched_registers;

  void enter_stop(int stop_code);
  bool is_at_call_entry() const { return stop == StopKind::CallEntry; }

  void interrupt();  // Observers hear on_interrupted when it stops.

  // For code that runs the thread and waits for it in place. Any stop uses up an interrupt, so the
  // second sends again the one that somebody else is waiting for, if any.
  bool send_interrupt() const;
  void renew_interrupt() const;

  // A leader that exits before its threads reports nothing until they all have.
  bool has_exited() const;
  bool is_ours() const;  // Still traced by this thread, as the kernel sees it.

  // These need a stopped thread, and fail if it has been killed since.
  std::optional<Registers> registers() const;
  bool set_registers(const Registers& registers) const;
  std::optional<siginfo_t> signal_info() const;
  bool set_signal_info(const siginfo_t& info) const;
  bool diverts_system_calls() const;  // Into SIGSYS, as Wine does.
  std::optional<uint64_t> signal_mask() const;
  bool set_signal_mask(uint64_t mask) const;
  std::vector<siginfo_t> queued_signals(bool of_process) const;
  bool has_unblocked_signal(bool of_process) const;

  // The kernel forgets a restartable sequence once the thread has run elsewhere. Before that,
  // this moves `registers` to the sequence's abort handler, as a preemption would.
  void leave_restartable_sequence(Registers& registers) const;

  const TargetMemory& memory() const { return process->space->memory; }
};

}  // namespace sprof
