#include "arch/x86/stub_registers.hpp"

#include <algorithm>
#include <cstring>

#include "arch/x86/cycle_counter.hpp"
#include "arch/x86/instruction.hpp"
#include "arch/x86/stub_offsets.h"

namespace sprof {
namespace {

constexpr uint64_t kAdjustFlag = 0x10;

}  // namespace

StubArguments stub_arguments(const Registers& registers) {
  const uint64_t mask = registers.abi() == Abi::I386 ? UINT32_MAX : UINT64_MAX;
  return {registers.raw.rdx & mask, registers.raw.rcx & mask};
}

void set_stub_result(Registers& registers, uint64_t value) {
  registers.raw.rax = value;
}

void set_stub_result(Registers& registers, RuntimeRange range) {
  registers.raw.rax = range.start.value;
  registers.raw.rdx = range.end.value;
}

uint64_t cycle_counter_reading(const Registers& registers) {
  return registers.raw.rdx << 32 | static_cast<uint32_t>(registers.raw.rax);
}

void emulate_cycle_counter_read(Registers& registers) {
  const uint64_t cycles = read_cycle_counter();
  registers.raw.rax = static_cast<uint32_t>(cycles);
  registers.raw.rdx = cycles >> 32;
  registers.raw.rip += sizeof kRdtsc;
}

uint64_t thread_pointer_of(const Registers& registers) {
  return registers.abi() == Abi::X86_64 ? registers.raw.fs_base : registers.raw.gs_base;
}

void toggle_retry_mark(Registers& registers) {
  registers.raw.eflags ^= kAdjustFlag;
}

bool are_equal_with_retry_mark(const Registers& left, const Registers& right) {
  return left.dwarf().values == right.dwarf().values &&
         ((left.raw.eflags ^ right.raw.eflags) & kAdjustFlag) == 0;
}

// Unwind rules may need a register that the stub has borrowed: i386 realigns its stack through ECX.
void restore_saved_registers(Snapshot& snapshot, unsigned pushed) {
  DwarfRegisters& registers = snapshot.registers;
  const Abi abi = registers.abi;
  const unsigned word = word_size(abi);
  const auto ax_bx_cx_dx_si =
      abi == Abi::X86_64 ? std::array{0U, 3U, 2U, 1U, 4U} : std::array{0U, 3U, 1U, 2U, 6U};
  unsigned depth = STUB_SKIPPED_STACK;
  for (const unsigned number : ax_bx_cx_dx_si) {
    depth += word;
    if (depth > pushed || pushed > snapshot.stack.size()) break;
    uint64_t value = 0;
    std::memcpy(&value, &snapshot.stack[pushed - depth], word);
    registers.set(number, value);
  }
  registers.set(DwarfRegisters::sp_number(abi), registers.sp().value + pushed);
  snapshot.stack = snapshot.stack.subspan(std::min<size_t>(pushed, snapshot.stack.size()));
}

// In a signal frame the instruction pointer is followed by the flags and the code segment.
bool is_saved_by_signal(Abi abi, std::span<const uint8_t> stack, size_t offset) {
  const size_t segment = offset + (abi == Abi::X86_64 ? 16 : 4);
  return segment + 1 < stack.size() && stack[segment + 1] == 0 &&
         stack[segment] == (abi == Abi::X86_64 ? 0x33 : 0x23);
}

}  // namespace sprof
