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

bool enter_signal_stop(Waiter& waiter, Thread& thread) {
  constexpr int kCarrier = SIGURG;  // Harmless if we die.
  if (thread.state != RunState::Stopped) return false;
  if (thread.stop == StopKind::Signal) return true;
  const auto mask = thread.signal_mask();
  if (!mask || !thread.set_signal_mask(~signal_bit(kCarrier)) ||
      !send_signal(thread.process->pid, thread.tid, kCarrier)) {
    return false;
  }
  while (thread.signal_to_deliver != kCarrier) {
    if (!waiter.run_to_next_stop(thread, PTRACE_CONT)) return false;
  }
  return thread.set_signal_mask(*mask);
}

Stepper::Stepper(Tracer& tracer, Thread& thread)
    : own_work_(tracer.activity(), thread.tid),
      waiter_(tracer.waiter()),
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
    thread_.send_interrupt();
    waiter_.run_to_next_stop(thread_, PTRACE_CONT);
  }
  if (thread_.state != RunState::Stopped) return;
  thread_.set_signal_mask(*saved_mask_);
  for (const int signal : put_aside_) send_signal(thread_.process->pid, thread_.tid, signal);
  thread_.renew_interrupt();
}

std::optional<RuntimeAddress> Stepper::enter_handler(Tracer& tracer, Thread& thread,
                                                     const siginfo_t& info) {
  if (!enter_signal_stop(tracer.waiter(), thread) || !thread.set_signal_info(info)) {
    return std::nullopt;
  }
  thread.signal_to_deliver = info.si_signo;
  if (!tracer.waiter().run_to_next_stop(thread, PTRACE_SINGLESTEP)) return std::nullopt;
  thread.renew_interrupt();
  if (thread.signal_to_deliver != SIGTRAP) return std::nullopt;
  thread.signal_to_deliver = 0;
  return thread.registers().value_or(Registers{}).pc();
}

std::optional<siginfo_t> Stepper::run_to_fault(PtraceRequest request) {
  while (saved_mask_ && thread_.state == RunState::Stopped &&
         waiter_.run_to_next_stop(thread_, request)) {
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
