// Each function of these programs says what it allocated and what it kept, for the test to compare.
#pragma once

#include "probes/expect.h"

// Prints without a buffer, and so without an allocation.
static inline void declare(const char* function, long long bytes, long long blocks,
                           long long kept_bytes, long long kept_blocks) {
  char line[200];
  const int length = snprintf(line, sizeof line, "%s %lld %lld %lld %lld\n", function, bytes,
                              blocks, kept_bytes, kept_blocks);
  CHECK(write(STDOUT_FILENO, line, (size_t)length) == length);
}

#define DECLARE(...) declare(__func__, __VA_ARGS__)

// Keeps the compiler from removing an allocation, or making it a tail call.
static inline __attribute__((always_inline)) void* used(void* block) {
  USE(block);
  return block;
}
