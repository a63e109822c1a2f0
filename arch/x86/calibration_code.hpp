#pragma once

#include "arch/x86/registers.hpp"
#include "arch/x86/stub_code.hpp"

namespace sprof {

// Code for measuring what a timing probe and a breakpoint cost.
struct CalibrationCode {
  static CalibrationCode write(Abi abi);
  static void set_call_count(Registers& registers, uint32_t calls) { registers.raw.rdi = calls; }

  StubCode stubs;
  uint32_t call_loop;  // Calls an empty timed function that many times, and traps.
  uint32_t trap_loop;  // Reads the time-stamp counter and traps, for ever.
};

}  // namespace sprof
