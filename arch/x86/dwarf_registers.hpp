#pragma once

#include <array>
#include <cstdint>

#include "arch/x86/abi.hpp"
#include "base/address.hpp"

namespace sprof {

// The general registers under their DWARF numbers, which differ between the ABIs.
// A sleeping thread reveals only some of them.
struct DwarfRegisters {
  static constexpr unsigned kCount = 17;
  static constexpr unsigned kResult = 0;  // Of a function or a system call.
  static constexpr unsigned pc_number(Abi abi) { return abi == Abi::X86_64 ? 16 : 8; }
  static constexpr unsigned sp_number(Abi abi) { return abi == Abi::X86_64 ? 7 : 4; }
  static constexpr unsigned fp_number(Abi abi) { return abi == Abi::X86_64 ? 6 : 5; }

  Abi abi = Abi::X86_64;
  uint32_t known = 0;  // One bit per register.
  std::array<uint64_t, kCount> values{};

  bool has(unsigned number) const { return number < kCount && ((known >> number) & 1U) != 0; }
  void set(unsigned number, uint64_t value) {
    values[number] = abi == Abi::I386 ? static_cast<uint32_t>(value) : value;
    known |= 1U << number;
  }
  RuntimeAddress pc() const { return RuntimeAddress(values[pc_number(abi)]); }
  RuntimeAddress sp() const { return RuntimeAddress(values[sp_number(abi)]); }
};

// rbx, rbp and r12 to r15; or ebx, ebp, esi and edi.
constexpr bool is_callee_saved(Abi abi, unsigned number) {
  return (((abi == Abi::X86_64 ? 0xf048U : 0xe8U) >> number) & 1U) != 0;
}

}  // namespace sprof
