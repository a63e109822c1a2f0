#include "tracer/inject/hardware_breakpoint.hpp"

#include <cerrno>
#include <cstddef>

#include "base/error.hpp"

namespace sprof {
namespace {

constexpr size_t kAddressRegister = 0;
constexpr size_t kControlRegister = 7;
constexpr uint64_t kBreakOnFirstAddress = 1;

bool set_debug_register(const Thread& thread, size_t number, uint64_t value) {
  const size_t offset = offsetof(user, u_debugreg) + number * sizeof value;
  return ptrace(PTRACE_POKEUSER, thread.tid, offset, value) == 0;
}

}  // namespace

Result<> set_hardware_breakpoint(const Thread& thread, RuntimeAddress instruction) {
  const uint64_t mask = thread.signal_mask().value_or(0);
  if ((mask & signal_bit(SIGTRAP)) != 0) thread.set_signal_mask(mask & ~signal_bit(SIGTRAP));
  if (set_debug_register(thread, kAddressRegister, instruction.value) &&
      set_debug_register(thread, kControlRegister, kBreakOnFirstAddress)) {
    return {};
  }
  if (errno == ESRCH) return Failure::process_ended();
  if (errno == ENOSPC) return Failure("all of its debug registers are taken");
  return Failure("its debug registers cannot be set: {}", errno_text(errno));
}

void clear_hardware_breakpoint(const Thread& thread) {
  set_debug_register(thread, kControlRegister, 0);
  block_sigtrap_again(thread);
}

bool blocks_other_signals(const Thread& thread) {
  constexpr uint64_t kOthers =
      0x7fffffff & ~(signal_bit(SIGTRAP) | signal_bit(SIGKILL) | signal_bit(SIGSTOP));
  return (thread.signal_mask().value_or(0) & kOthers) == kOthers;
}

void block_sigtrap_again(const Thread& thread) {
  if (!blocks_other_signals(thread)) return;
  if (const auto mask = thread.signal_mask()) thread.set_signal_mask(*mask | signal_bit(SIGTRAP));
}

}  // namespace sprof
