#pragma once

#include <sys/ptrace.h>

#include <csignal>

namespace sprof {

enum class StopKind {
  Paused,      // At our request, or a new thread's first stop.
  JobControl,  // Stopped by SIGSTOP or Ctrl-Z.
  Signal,      // About to receive a signal.
  SystemCall,  // Leaving one; or entering it, as far as the stop code can tell.
  CallEntry,   // Entering one, as its registers show.
  Spawn,       // Has just made a thread or a process.
  VforkDone,
  Exec,
};

// `code` is waitid's si_status for a ptrace stop.
constexpr StopKind classify_stop(int code) {
  constexpr int kSystemCallTrap = SIGTRAP | 0x80;
  const int signal = code & 0xff;
  switch (code >> 8) {
    case 0: return signal == kSystemCallTrap ? StopKind::SystemCall : StopKind::Signal;
    // Interrupts and job control share this event; only the signal tells them apart.
    case PTRACE_EVENT_STOP: return signal == SIGTRAP ? StopKind::Paused : StopKind::JobControl;
    case PTRACE_EVENT_VFORK_DONE: return StopKind::VforkDone;
    case PTRACE_EVENT_EXEC: return StopKind::Exec;
    default: return StopKind::Spawn;
  }
}

constexpr bool is_system_call_stop(StopKind kind) {
  return kind == StopKind::SystemCall || kind == StopKind::CallEntry;
}

constexpr bool is_interrupt_stop(StopKind kind) {
  return kind == StopKind::Paused || kind == StopKind::JobControl;
}

// In these stops the thread is in the kernel's signal code, on its way back to user code. The
// kernel has yet to decide whether to restart its call, so registers written here take effect.
constexpr bool is_on_signal_path(StopKind kind) {
  return kind == StopKind::Paused || kind == StopKind::JobControl || kind == StopKind::Signal;
}

}  // namespace sprof
