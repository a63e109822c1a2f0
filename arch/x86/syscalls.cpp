#include "arch/x86/syscalls.hpp"

#include <linux/audit.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace sprof {
namespace {

using SyscallNames = std::array<std::string_view, 1024>;

// The included lists are made from the kernel's headers when the build is configured.
const SyscallNames& syscall_names(Abi abi) {
  static const auto tables = [] {
    std::array<SyscallNames, 2> result{};
    SyscallNames* names = result.data();
#include "syscall_names_64.inc"
    ++names;
#include "syscall_names_32.inc"
    return result;
  }();
  return tables[abi == Abi::X86_64 ? 0 : 1];
}

}  // namespace

std::string_view syscall_name(Abi abi, long number) {
  const SyscallNames& names = syscall_names(abi);
  const auto index = static_cast<size_t>(number);
  return index < names.size() ? names[index] : std::string_view();
}

long syscall_number(Abi abi, std::string_view name) {
  const SyscallNames& names = syscall_names(abi);
  for (size_t number = 0; number < names.size(); ++number) {
    if (names[number] == name) return static_cast<long>(number);
  }
  return -1;
}

int64_t make_dummy_call(Abi abi, long number) {
  if (abi == Abi::X86_64) return syscall(number, -1, 0, 0, 0, 0, 0) < 0 ? -errno : 0;
  auto result = static_cast<int32_t>(number);
  asm volatile("int $0x80"
               : "+a"(result)
               : "b"(-1), "c"(0), "d"(0), "S"(0), "D"(0)
               : "r8", "r9", "r10", "r11", "memory");
  return result;
}

uint32_t audit_arch(Abi abi) {
  return abi == Abi::X86_64 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_I386;
}

void cancel_restart_of_call(long number, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const std::string_view next(reinterpret_cast<const char*>(registers[REG_RIP]),
                              kSyscallInstructionSize);
  if (registers[REG_RAX] != number || next != syscall_instruction(Abi::X86_64)) return;
  registers[REG_RIP] += kSyscallInstructionSize;
  registers[REG_RAX] = -EINTR;
}

}  // namespace sprof
