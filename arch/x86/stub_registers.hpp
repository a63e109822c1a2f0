#pragma once

#include <span>

#include "arch/x86/registers.hpp"
#include "arch/x86/snapshot.hpp"

namespace sprof {

// A stub that traps passes up to two words, and takes up to two back. stub_templates.S says what
// each trap means by them.
struct StubArguments {
  uint64_t first;   // DX
  uint64_t second;  // CX
};

StubArguments stub_arguments(const Registers& registers);
void set_stub_result(Registers& registers, uint64_t value);      // AX
void set_stub_result(Registers& registers, RuntimeRange range);  // AX and DX

uint64_t cycle_counter_reading(const Registers& registers);  // That an rdtsc has just made.
void emulate_cycle_counter_read(Registers& registers);       // Of the rdtsc at the pc.

uint64_t thread_pointer_of(const Registers& registers);

// Marks registers by flipping a flag that no code depends on. A second call takes the mark off.
void toggle_retry_mark(Registers& registers);
bool are_equal_with_retry_mark(const Registers& left, const Registers& right);

// Takes the `pushed` bytes of a stub off a snapshot's stack, and back into the registers.
void restore_saved_registers(Snapshot& snapshot, unsigned pushed);

// Whether the word at `offset` looks like the instruction pointer of a signal frame.
bool is_saved_by_signal(Abi abi, std::span<const uint8_t> stack, size_t offset);

}  // namespace sprof
