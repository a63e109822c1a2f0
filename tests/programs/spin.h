// Burning a known amount of CPU time, and failing loudly.
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

// After a call, keeps it from becoming a tail call.
#define KEEP_FRAME() __asm__ volatile("")

#define CHECK(condition)                                                          \
  do {                                                                            \
    if (!(condition)) {                                                           \
      fprintf(stderr, "%s:%d: failed: %s (%s)\n", __FILE__, __LINE__, #condition, \
              strerror(errno));                                                   \
      exit(99);                                                                   \
    }                                                                             \
  } while (0)

static inline double seconds_on(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Uses this much of the thread's CPU time, in the function that it is expanded in.
#define BURN(seconds)                                                              \
  do {                                                                             \
    const double burn_end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + (seconds);       \
    do {                                                                           \
      for (int turn = 0; turn < 200000; ++turn) __asm__ volatile("" : "+r"(turn)); \
    } while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < burn_end);                      \
  } while (0)

__attribute__((unused)) OPAQUE static void spin(double seconds) {
  BURN(seconds);
}

// Tells the test that set-up is over.
static inline void say_ready(void) {
  puts("ready");
  fflush(stdout);
}
