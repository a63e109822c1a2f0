#include "tracer/inject/stepper.hpp"

#include <utility>

#include "os/procfs.hpp"
#include "tracer/tracer.hpp"

namespace sprof {
namespace {

// The kernel answers a fault whose signal is blocked by removing the program's handler.
constexpr uint64_t kFaultSignals = signal_bit(SIGTRAP) | signal_bit(SIGSEGV) | signal_bit(SIGBUS) |
                                   signal_bit(SIGFPE) | signal_bit(SIGILL);

}  // namespace

Stepper::Stepper(Tracer& tracer, Thread& thread)
    : own_work_(tracer.activity_, thread.tid),
      tracer_(tracer),
      thread_(thread),
      saved_mask_(thread.signal_mask()),
      must_end_interrupted_(thread.stop != StopKind::Signal) {
  if (saved_mask_) thread.set_signal_mask(~kFaultSignals);
}

Stepper::~Stepper() {
  if (!saved_mask_) return;
  // Only an interrupt's stop tells whether job control wants the thread to stay stopped.
  while (must_end_interrupted_ && thread_.state == RunState::Stopped &&
         thread_.stop == StopKind::Signal) {
    ptrace(PTRACE_INTERRUPT, thread_.tid, nullptr, nullptr);
    resume(PTRACE_CONT);
  }
  if (thread_.state != RunState::Stopped) return;
  thread_.set_signal_mask(*saved_mask_);
  for (const int signal : put_aside_) send_signal(thread_.process->pid, thread_.tid, signal);
  if (thread_.interrupt_pending) ptrace(PTRACE_INTERRUPT, thread_.tid, nullptr, nullptr);
}

std::optional<RuntimeAddress> Stepper::enter_handler(Tracer& tracer, Thread& thread,
                                                     const siginfo_t& info) {
  if (!tracer.enter_signal_stop(thread) || !thread.set_signal_info(info)) return std::nullopt;
  thread.state = RunState::Running;
  thread.signal_to_deliver = 0;
  ptrace(PTRACE_SINGLESTEP, thread.tid, nullptr, long{info.si_signo});
  const auto code = tracer.await_stop(thread.tid);
  if (!code) return std::nullopt;
  thread.enter_stop(*code);
  if (thread.interrupt_pending) ptrace(PTRACE_INTERRUPT, thread.tid, nullptr, nullptr);
  if (thread.signal_to_deliver != SIGTRAP) return std::nullopt;
  thread.signal_to_deliver = 0;
  return thread.registers().value_or(Registers{}).pc();
}

bool Stepper::resume(PtraceRequest request) {
  thread_.state = RunState::Running;
  ptrace(request, thread_.tid, nullptr, long{std::exchange(thread_.signal_to_deliver, 0)});
  const auto code = tracer_.await_stop(thread_.tid);
  if (code) thread_.enter_stop(*code);
  return code.has_value();
}

std::optional<siginfo_t> Stepper::run_to_fault(PtraceRequest request) {
  while (saved_mask_ && thread_.state == RunState::Stopped && resume(request)) {
    must_end_interrupted_ |= thread_.stop == StopKind::JobControl;
    if (thread_.stop != StopKind::Signal || thread_.signal_to_deliver == SIGSTOP) continue;
    const int signal = std::exchange(thread_.signal_to_deliver, 0);
    const auto info = thread_.signal_info();
    if (!info || info->si_code > 0) return info;
    put_aside_.push_back(signal);  // Somebody sent one of the signals that we cannot block.
  }
  return std::nullopt;
}

}  // namespace sprof
