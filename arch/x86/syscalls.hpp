#pragma once

#include <string_view>

#include "arch/x86/abi.hpp"

namespace sprof {

// System calls go by the kernel's names, since their numbers differ between the ABIs.
std::string_view syscall_name(Abi abi, long number);  // Empty for an unknown number.
long syscall_number(Abi abi, std::string_view name);  // Negative for an unknown name.

constexpr unsigned kSyscallInstructionSize = 2;

constexpr std::string_view syscall_instruction(Abi abi) {
  return abi == Abi::X86_64 ? "\x0f\x05" : "\xcd\x80";
}

}  // namespace sprof
