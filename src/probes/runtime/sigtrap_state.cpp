#include "probes/runtime/sigtrap_state.hpp"

#include "os/procfs.hpp"
#include "tracer/inject/hardware_breakpoint.hpp"
#include "tracer/inject/remote_calls.hpp"
#include "tracer/inject/stepper.hpp"

namespace sprof {
namespace {

constexpr uint64_t kDefaultHandler = 0;
constexpr uint64_t kIgnoringHandler = 1;

bool has_default_action(pid_t tid) {
  const TaskStatus status = status_of(tid);
  return ((status.caught_signals | status.ignored_signals) & signal_bit(SIGTRAP)) == 0;
}

}  // namespace

std::optional<uint64_t> SigtrapState::access(Thread& thread, std::optional<uint64_t> set) {
  constexpr uint64_t kMaskSize = 8;
  const unsigned word = word_size(thread.process->abi);
  RemoteCalls calls(tracer_, thread);
  const auto action = calls.push(std::array<uint8_t, 32>{});
  if (!action || calls.call("rt_sigaction", {SIGTRAP, 0, action->value, kMaskSize}) != 0) {
    return std::nullopt;
  }
  // The reset spares the action's flags and mask.
  if (set && thread.memory().write(*action, bytes_of(*set).first(word))) {
    calls.call("rt_sigaction", {SIGTRAP, action->value, 0, kMaskSize});
  }
  return thread.memory().read_word(*action, word);
}

void SigtrapState::learn(Thread& thread) {
  const auto action = has_default_action(thread.tid) ? std::nullopt : access(thread, {});
  handlers_[thread.process->pid] = {action.value_or(kDefaultHandler)};
}

void SigtrapState::inherit(pid_t child, pid_t parent) {
  handlers_[child] = Handler(handlers_[parent]);
}

void SigtrapState::after_exec(Thread& thread) {
  if (handlers_[thread.process->pid].address == kIgnoringHandler) repair(thread);
  learn(thread);
}

void SigtrapState::after_our_step(Thread& thread) {
  handlers_[thread.process->pid].may_be_lost = true;
}

void SigtrapState::after_our_trap(Thread& thread) {
  after_our_step(thread);
  if (!has_hardware_breakpoint(thread.tid)) block_sigtrap_again(thread);
}

void SigtrapState::before_sigaction(Thread& thread, RuntimeAddress new_action) {
  repair(thread);  // The call may ask for the old action.
  const auto handler = thread.memory().read_word(new_action, word_size(thread.process->abi));
  if (handler) handlers_[thread.process->pid].address = *handler;
}

// Until the thread is in the handler, any other could have that reset by running into an int3.
SignalFate SigtrapState::deliver(Thread& thread, const siginfo_t& info) {
  const pid_t pid = thread.process->pid;
  const uint64_t known = handlers_[pid].address;
  if (known == kIgnoringHandler && info.si_code <= 0) return SignalFate::Suppress;
  if (known == kIgnoringHandler || (known == kDefaultHandler && has_default_action(thread.tid))) {
    return SignalFate::Deliver;
  }
  const Freeze freeze(tracer_, *thread.process);
  // Remote calls end sigsuspend's temporary mask. The signal then waits for the call's restart.
  if (repair(thread) && (thread.signal_mask().value_or(0) & signal_bit(SIGTRAP)) != 0) {
    return SignalFate::Deliver;
  }
  const auto status = read_status(thread.tid);
  if (!status || (status->caught_signals & signal_bit(SIGTRAP)) == 0) return SignalFate::Deliver;
  if (const auto handler = Stepper::enter_handler(tracer_, thread, info)) {
    // With SA_RESETHAND, that was its last use.
    handlers_[pid].address = has_default_action(thread.tid) ? kDefaultHandler : handler->value;
  }
  return SignalFate::Suppress;
}

bool SigtrapState::repair(Thread& thread) {
  Handler& handler = handlers_[thread.process->pid];
  if (!std::exchange(handler.may_be_lost, false) || handler.address == kDefaultHandler ||
      !has_default_action(thread.tid)) {
    return false;
  }
  if (access(thread, handler.address)) return true;
  handler.may_be_lost = true;
  if (thread.registers()) {
    notes_.add(thread.process->pid,
               "a probe's trap has reset its SIGTRAP handler, which could not be put back");
  }
  return false;
}

}  // namespace sprof
