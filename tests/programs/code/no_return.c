// Works in main, in a thread, in the C library, in a signal handler and below functions that never
// return.
#include <pthread.h>
#include <signal.h>

#include "spin.h"

static char text[1 << 16];

OPAQUE static void* in_thread(void* unused) {
  spin(0.05);
  return unused;
}

OPAQUE static void in_library(void) {
  const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.1;
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end) {
    for (int turn = 0; turn < 100; ++turn) snprintf(text, 200, "%f %d %s", end * turn, turn, "x");
  }
}

static void in_handler(int signal) {
  (void)signal;
  spin(0.05);
  KEEP_FRAME();
}

static void at_exit(void) {
  spin(0.05);
  KEEP_FRAME();
}

OPAQUE static void finish(void) {
  spin(0.05);
  exit(0);
}

int main(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
  in_library();
  signal(SIGUSR1, in_handler);
  raise(SIGUSR1);
  atexit(at_exit);
  finish();
}
