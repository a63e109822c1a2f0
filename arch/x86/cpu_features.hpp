#pragma once

#include <sys/auxv.h>

#include "arch/x86/abi.hpp"

namespace sprof {

// Whether a stub can tell which thread it is on. On x86-64 that takes
// rdfsbase, which the kernel must have enabled.
inline bool can_read_thread_pointer(Abi abi) {
  constexpr unsigned long kHasFsGsBase = 2;
  return abi == Abi::I386 || (getauxval(AT_HWCAP2) & kHasFsGsBase) != 0;
}

}  // namespace sprof
