#pragma once

#include "base/result.hpp"
#include "tracer/thread.hpp"

// A breakpoint in one thread's debug registers. It changes no memory, so other threads and children
// never meet it. An exec clears it, but the tracer's exit does not: whoever sets one must clear it
// before the thread is released. These need a stopped thread.
namespace sprof {

// The thread gets a SIGTRAP with TRAP_HWBKPT each time that it is about to run the instruction.
// That signal is unblocked meanwhile, or the kernel would reset its handler.
Result<> set_hardware_breakpoint(const Thread& thread, RuntimeAddress instruction);
void clear_hardware_breakpoint(const Thread& thread);

// A trap unblocks SIGTRAP, and nothing records whether it was blocked. It was if all others are.
bool blocks_other_signals(const Thread& thread);
void block_sigtrap_again(const Thread& thread);

}  // namespace sprof
