#pragma once

#include <cstdint>

namespace sprof {

inline uint64_t read_cycle_counter() {
  return __builtin_ia32_rdtsc();
}

// Whether it ticks at one rate, whatever the processor's speed or sleep state.
bool cycle_counter_is_invariant();

}  // namespace sprof
