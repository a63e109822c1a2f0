#pragma once

#include <string_view>

#include "arch/x86/abi.hpp"

namespace sprof {

// System calls go by the kernel's names, since their numbers differ between the ABIs.
std::string_view syscall_name(Abi abi, long number);  // Empty for an unknown number.
long syscall_number(Abi abi, std::string_view name);  // Negative for an unknown name.

// The kernel's private results: the first restarts a call, as do the others in most cases.
constexpr int64_t kRestartUnlessHandled = -514;
constexpr int64_t kRestartIfAllowed = -512;
constexpr int64_t kRestartFromBlock = -516;

constexpr bool asks_for_restart(int64_t result) {
  return result <= kRestartIfAllowed && result >= kRestartFromBlock;
}

constexpr unsigned kSyscallInstructionSize = 2;

constexpr std::string_view syscall_instruction(Abi abi) {
  return abi == Abi::X86_64 ? "\x0f\x05" : "\xcd\x80";
}

}  // namespace sprof
