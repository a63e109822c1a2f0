// Stops at a breakpoint under DEPTH frames of several shapes.
#include <alloca.h>

#include "spin.h"

#ifndef DEPTH
#define DEPTH 30
#endif

static int plain(int depth);

OPAQUE static int dynamic(int depth) {
  volatile char* bytes = alloca((size_t)depth % 64 + 1);
  bytes[0] = 0;
  return plain(depth - 1) + bytes[0];
}

OPAQUE static int saving(int depth) {
  volatile int input = depth;
  const int first = input, second = input, third = input;
  return (dynamic(depth - 1) * first + second) * third;
}

OPAQUE static int plain(int depth) {
  if (depth <= 0) {
    __asm__ volatile("int3");
    return 0;
  }
  volatile int result = saving(depth - 1);
  return result & 0;
}

int main(void) {
  volatile int result = plain(DEPTH);
  return result;
}
