// Runs, sleeps and runs again, and prints when each began and ended by the wall clock.
#include <stdio.h>
#include <time.h>

static double seconds_on(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void burn(double seconds) {
  const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (volatile int turn = 0; turn < 50000; ++turn) continue;
  }
}

static __attribute__((noinline)) int spring(void) {
  burn(0.2);
  return 1;
}

static __attribute__((noinline)) int winter(void) {
  return 2 + nanosleep(&(struct timespec){.tv_nsec = 250000000}, NULL);
}

static __attribute__((noinline)) int fall(void) {
  burn(0.21);
  return 3;
}

static void live_through(const char* name, int (*season)(void)) {
  const double start = seconds_on(CLOCK_REALTIME);
  season();
  printf("%s %.6f %.6f\n", name, start, seconds_on(CLOCK_REALTIME));
}

int main(void) {
  live_through("spring", spring);
  live_through("winter", winter);
  live_through("fall", fall);
  return 0;
}
