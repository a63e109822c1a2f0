#pragma once

#include <span>
#include <string>

#include "arch/x86/abi.hpp"
#include "base/address.hpp"

namespace sprof {

struct DisassembledInstruction {
  unsigned length = 1;
  std::string text = "(bad)";  // In Intel syntax.
  ElfAddress target;           // Of a direct call or jump; otherwise zero.
};

// The first instruction of `bytes`, which lie at `address`.
DisassembledInstruction disassemble(Abi abi, std::span<const uint8_t> bytes, ElfAddress address);

}  // namespace sprof
