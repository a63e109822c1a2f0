#include "arch/x86/cycle_counter.hpp"

#include <cpuid.h>

namespace sprof {

bool cycle_counter_is_invariant() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) != 0 && (edx >> 8 & 1) != 0;
}

}  // namespace sprof
