#pragma once

#include <cstdint>

namespace sprof {

// The instruction set and calling convention of a target. It can change at exec.
enum class Abi : uint8_t { X86_64, I386 };

// The bytes below the stack pointer that x86-64 code may use.
constexpr uint64_t kRedZone = 128;

constexpr unsigned word_size(Abi abi) {
  return abi == Abi::X86_64 ? 8 : 4;
}

constexpr Abi abi_of_word_size(unsigned bytes) {
  return bytes == 8 ? Abi::X86_64 : Abi::I386;
}

}  // namespace sprof
