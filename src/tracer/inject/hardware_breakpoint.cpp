#include "tracer/inject/hardware_breakpoint.hpp"

#include <cerrno>
#include <cstddef>

#include "tracer/child_events.hpp"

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
}

void disown_trap(const Thread& thread) {
  // The other of two threads may call exec meanwhile, and take over the leader's id. We would then
  // collect its stop. With more threads, an exec waits until we have reaped them.
  const Process& process = *thread.process;
  if (thread.tid == process.pid && process.threads.size() == 2) return;
  ChildEvents::collect(thread.tid, true);
}

}  // namespace sprof
