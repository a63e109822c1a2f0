#pragma once

#include <string_view>

#include "arch/x86/abi.hpp"

namespace sprof {

// System calls go by the kernel's names, since their numbers differ between the ABIs.
std::string_view syscall_name(Abi abi, long number);  // Empty for an unknown number.
long syscall_number(Abi abi, std::string_view name);  // Negative for an unknown name.

// Makes a call of either ABI from this process, with -1 and zeros for arguments. Gives its result.
int64_t make_dummy_call(Abi abi, long number);

uint32_t audit_arch(Abi abi);  // As a seccomp filter sees it.

// In a signal handler of this process: if the kernel is about to restart that call, makes it fail
// with EINTR instead. `context` is the handler's third argument.
void cancel_restart_of_call(long number, void* context);

// The kernel's private results: the first restarts a call, as do the others in most cases.
constexpr int64_t kRestartUnlessHandled = -514;
constexpr int64_t kRestartIfAllowed = -512;
constexpr int64_t kRestartFromBlock = -516;

constexpr bool asks_for_restart(int64_t result) {
  return result <= kRestartIfAllowed && result >= kRestartFromBlock;
}

constexpr std::string_view mmap_call(Abi abi) {
  return abi == Abi::X86_64 ? "mmap" : "mmap2";
}

constexpr unsigned kSyscallInstructionSize = 2;

constexpr std::string_view syscall_instruction(Abi abi) {
  return abi == Abi::X86_64 ? "\x0f\x05" : "\xcd\x80";
}

}  // namespace sprof
