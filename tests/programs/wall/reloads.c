// Loads and unloads the library named, with a little work in between, whose CPU time it prints.
#include <dlfcn.h>

#include "spin.h"

OPAQUE static void between_loads(void) {
  for (int turn = 0; turn < 1000000; ++turn) __asm__ volatile("" : "+r"(turn));
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  double worked = 0;
  // Long enough that one tick of the itimer clock is well under 1%.
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 1) {
    void* library = dlopen(argv[1], RTLD_NOW);
    CHECK(library != NULL && dlclose(library) == 0);
    const double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
    between_loads();
    worked += seconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
  }
  printf("%f\n", worked);
  return 0;
}
