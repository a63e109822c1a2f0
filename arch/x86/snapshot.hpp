#pragma once

#include <functional>
#include <span>

#include "arch/x86/dwarf_registers.hpp"

namespace sprof {

// What a clock copied from one thread at one moment. It borrows the stack bytes.
struct Snapshot {
  DwarfRegisters registers;
  std::span<const uint8_t> stack;  // From the stack pointer upwards.
  bool in_kernel = false;          // The registers are those with which it entered the kernel.

  // Set only while the thread cannot move: reads what `stack` does not hold.
  std::function<bool(RuntimeAddress, std::span<uint8_t>)> read_more;
};

}  // namespace sprof
