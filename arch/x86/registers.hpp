#pragma once

#include <sys/user.h>

#include <array>
#include <bit>
#include <cstdint>

#include "arch/x86/dwarf_registers.hpp"

namespace sprof {

// A stopped thread's registers. A 64-bit tracer sees i386 threads in this layout too.
struct Registers {
  user_regs_struct raw{};

  // For sample_regs_user, and from the values that a perf sample then holds.
  static constexpr uint64_t kPerfMask = 0xff07ff;
  using PerfValues = std::array<uint64_t, std::popcount(kPerfMask)>;
  static Registers from_perf(const PerfValues& values);

  Abi abi() const;
  RuntimeAddress pc() const { return RuntimeAddress(raw.rip); }
  RuntimeAddress sp() const { return RuntimeAddress(raw.rsp); }
  void set_pc(RuntimeAddress address) { raw.rip = address.value; }
  void set_sp(RuntimeAddress address) { raw.rsp = address.value; }
  DwarfRegisters dwarf() const;

  // The system call that the thread is entering or leaving; negative when there is none.
  long call_number() const { return static_cast<int32_t>(raw.orig_rax); }
  void set_call_number(long number) { raw.orig_rax = static_cast<uint64_t>(number); }
  uint64_t call_argument(unsigned index) const;
  void set_call_argument(unsigned index, uint64_t value);
  int64_t call_result() const;  // Negative only for -errno.
  void set_call_result(int64_t result) { raw.rax = static_cast<uint64_t>(result); }
};

}  // namespace sprof
