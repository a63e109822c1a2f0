// Works at the bottom of deep stacks of which no two are alike, until it has been stopped in COUNT
// of them. Prints its CPU time.
#include <sys/resource.h>

#include "spin.h"

static volatile unsigned sink;
static unsigned state = 1;

static long sleeps(void) {
  struct rusage usage;
  CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
  return usage.ru_nvcsw;
}

OPAQUE static void leaf(void) {
  for (const long before = sleeps(); sleeps() == before;) {
    for (int turn = 0; turn < 100000; ++turn) __asm__ volatile("" : "+r"(turn));
  }
}

OPAQUE static void descend(int depth) {
  state = state * 1664525 + 1013904223;
  if (depth == 0) {
    leaf();
  } else if (state >> 31 != 0) {
    descend(depth - 1);
    sink += 1;
  } else {
    sink += 2;
    descend(depth - 1);
    sink *= 3;
  }
  KEEP_FRAME();
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  for (int count = atoi(argv[1]); count > 0; --count) descend(30000);
  printf("%f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID));
  return 0;
}
