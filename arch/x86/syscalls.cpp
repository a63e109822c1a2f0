#include "arch/x86/syscalls.hpp"

#include <array>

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

}  // namespace sprof
