// gaps SECONDS IDLE_THREADS [BUSY_THREADS]: spins 30 frames deep on the time-stamp counter, and
// prints the seconds lost in gaps, as the target sees them. Gaps over 300 µs are other processes'
// doing.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

static double ticks_per_second;
static double seconds;

static double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static double lost_seconds(int depth) {
  if (depth > 0) {
    volatile char frame[200] = {0};
    return lost_seconds(depth - 1) + frame[0];
  }
  const double shortest = ticks_per_second * 300e-9;
  const double longest = ticks_per_second * 300e-6;
  double lost = 0;
  double counted = 0;
  for (unsigned long long last = __rdtsc(); counted < seconds * ticks_per_second;) {
    const unsigned long long now = __rdtsc();
    const double gap = (double)(now - last);
    last = now;
    if (gap < longest) counted += gap;
    if (gap > shortest && gap < longest) lost += gap;
  }
  return lost / ticks_per_second;
}

static void* idle(void* unused) {
  pause();
  return unused;
}

static void* busy(void* unused) {
  for (;;) lost_seconds(30);
  return unused;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  seconds = atof(argv[1]);
  pthread_t thread;
  for (int count = atoi(argv[2]); count > 0; --count) pthread_create(&thread, NULL, idle, NULL);
  const double start = clock_seconds();
  const unsigned long long start_ticks = __rdtsc();
  usleep(200000);
  ticks_per_second = (double)(__rdtsc() - start_ticks) / (clock_seconds() - start);
  for (int count = argc > 3 ? atoi(argv[3]) : 0; count > 0; --count) {
    pthread_create(&thread, NULL, busy, NULL);
  }
  printf("%.9f\n", lost_seconds(30));
  return 0;
}
