#pragma once

#include <functional>
#include <span>
#include <vector>

#include "arch/x86/dwarf_registers.hpp"

// Finding out what a target's code would do, without running it there.
namespace sprof {

// Returns how many bytes it could read.
using MemorySource = std::function<size_t(RuntimeAddress, std::span<uint8_t>)>;

struct InterpretedCall {
  RuntimeAddress callee;
  std::array<uint64_t, 3> arguments{};
};

// The calls that a function of plain integer code makes. They are not followed, and nothing is
// written to the target. An instruction outside that subset is an Error.
std::vector<InterpretedCall> list_calls_of(Abi abi, RuntimeRange function,
                                           const MemorySource& memory);

// The addresses that a thread is about to overwrite without first reading them. If one is a
// counter, the thread holds its old value in a register.
std::vector<RuntimeAddress> stores_ahead(const DwarfRegisters& registers,
                                         const MemorySource& memory);

}  // namespace sprof
