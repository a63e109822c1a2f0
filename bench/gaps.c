// gaps SECONDS IDLE_THREADS [BUSY_THREADS]: spins 30 frames deep on the time-stamp counter, in the
// main thread and in BUSY_THREADS more. Prints the seconds of work that they got done, which leaves
// out every gap between two readings. Unlike a count of turns, that ignores the processor's speed.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

enum { kMostBusyThreads = 1024 };

static double ticks_per_second;
static unsigned long long begin;
static unsigned long long end;

static double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static double seconds_of_work(int depth) {
  if (depth > 0) {
    volatile char frame[200] = {0};
    return seconds_of_work(depth - 1) + frame[0];
  }
  const unsigned long long shortest_gap = (unsigned long long)(ticks_per_second * 300e-9);
  unsigned long long worked = 0;
  for (unsigned long long last = __rdtsc(); last < end;) {
    const unsigned long long now = __rdtsc();
    if (last >= begin && now - last < shortest_gap) worked += now - last;
    last = now;
  }
  return (double)worked / ticks_per_second;
}

static void* idle(void* unused) {
  pause();
  return unused;
}

static void* busy(void* worked) {
  *(double*)worked = seconds_of_work(30);
  return NULL;
}

int main(int argc, char** argv) {
  const int busy_count = argc > 3 ? atoi(argv[3]) : 0;
  if (argc < 3 || busy_count > kMostBusyThreads) return 2;
  static pthread_t threads[kMostBusyThreads];
  static double worked[kMostBusyThreads];
  for (int count = atoi(argv[2]); count > 0; --count) pthread_create(threads, NULL, idle, NULL);
  const double start = clock_seconds();
  const unsigned long long start_ticks = __rdtsc();
  usleep(atoi(argv[2]) > 0 ? 200000 : 20000);
  ticks_per_second = (double)(__rdtsc() - start_ticks) / (clock_seconds() - start);
  // By then the threads have started, and are spread over the CPUs.
  begin = __rdtsc() + (unsigned long long)(ticks_per_second * (busy_count > 0 ? 0.2 : 0));
  end = begin + (unsigned long long)(ticks_per_second * atof(argv[1]));
  for (int index = 0; index < busy_count; ++index) {
    pthread_create(&threads[index], NULL, busy, &worked[index]);
  }
  double total = seconds_of_work(30);
  for (int index = 0; index < busy_count; ++index) {
    pthread_join(threads[index], NULL);
    total += worked[index];
  }
  printf("%.9f\n", total);
  return 0;
}
