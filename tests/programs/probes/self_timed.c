// Times its own functions, and prints "seconds NAME SECONDS".
#include <x86intrin.h>

#include "probes/expect.h"

static double cycles_per_second;

// By the clock, so that what it reports holds however busy the machine is.
#define WAIT(seconds, spent)                                                             \
  do {                                                                                   \
    const unsigned long long start = __rdtsc();                                          \
    unsigned long long cycles = 0;                                                       \
    while ((double)(cycles = __rdtsc() - start) < (seconds)*cycles_per_second) continue; \
    (spent) += cycles;                                                                   \
  } while (0)

static unsigned long long in_leaf, in_parent, in_recursion;

OPAQUE void leaf(double seconds) {
  WAIT(seconds, in_leaf);
}

OPAQUE void parent(void) {
  WAIT(100e-6, in_parent);
  leaf(200e-6);
  leaf(100e-6);
  KEEP_FRAME();
}

OPAQUE void recurses(int depth) {
  if (depth > 0) recurses(depth - 1);
  WAIT(2e-6, in_recursion);
}

int main(void) {
  const double began = seconds_on(CLOCK_MONOTONIC_RAW);
  const unsigned long long first = __rdtsc();
  cycles_per_second = 2.5e9;  // Near enough for the waits. It is measured for the results.
  for (int turn = 0; turn < 200; ++turn) parent();
  const unsigned long long around_parent = __rdtsc() - first;
  recurses(20000);
  cycles_per_second = (double)(__rdtsc() - first) / (seconds_on(CLOCK_MONOTONIC_RAW) - began);
  printf("seconds leaf %f\n", (double)in_leaf / cycles_per_second);
  printf("seconds parent %f\n", (double)in_parent / cycles_per_second);
  printf("seconds around_parent %f\n", (double)around_parent / cycles_per_second);
  printf("seconds recurses %f\n", (double)in_recursion / cycles_per_second);
  return 0;
}
