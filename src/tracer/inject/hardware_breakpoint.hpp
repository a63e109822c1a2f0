#pragma once

#include "base/result.hpp"
#include "tracer/thread.hpp"

// A breakpoint in one thread's debug registers. It changes no memory, so other threads and children
// never meet it. An exec clears it, but the tracer's exit does not: whoever sets one must clear it
// before the thread is released. These need a stopped thread.
namespace sprof {

// The thread gets a SIGTRAP with TRAP_HWBKPT each time that it is about to run the instruction.
Result<> set_hardware_breakpoint(const Thread& thread, RuntimeAddress instruction);
void clear_hardware_breakpoint(const Thread& thread);

// If the tracer dies, the kernel delivers the signal of a stop that has only been looked at. For a
// trap of ours that would end the target, so this makes the signal die with us.
void disown_trap(const Thread& thread);

}  // namespace sprof
