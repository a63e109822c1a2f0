// Burning a known amount of CPU time, and failing loudly.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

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

// A turn of BURN takes about 0.1 ms. One that takes 100 times that was paused by a virtual
// machine's host, and the guest charged the pause to this thread. host_noise.py reads the log.
__attribute__((always_inline)) static inline void log_if_paused(double turn_seconds) {
  const char* path = turn_seconds > 0.01 ? getenv("SPROF_TEST_PAUSES") : NULL;
  const int log = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (log < 0) return;
  dprintf(log, "%f\n", turn_seconds);
  close(log);
}

// Uses this much of the thread's CPU time, in the function that it is expanded in.
#define BURN(seconds)                                                              \
  do {                                                                             \
    double burn_now = seconds_on(CLOCK_THREAD_CPUTIME_ID);                         \
    const double burn_end = burn_now + (seconds);                                  \
    do {                                                                           \
      const double burn_before = burn_now;                                         \
      for (int turn = 0; turn < 200000; ++turn) __asm__ volatile("" : "+r"(turn)); \
      burn_now = seconds_on(CLOCK_THREAD_CPUTIME_ID);                              \
      log_if_paused(burn_now - burn_before);                                       \
    } while (burn_now < burn_end);                                                 \
  } while (0)

__attribute__((unused)) OPAQUE static void spin(double seconds) {
  BURN(seconds);
}

// Tells the test that set-up is over.
static inline void say_ready(void) {
  puts("ready");
  fflush(stdout);
}
