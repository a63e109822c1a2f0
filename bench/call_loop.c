// usage: call_loop CALLS THREADS [TURNS]
// Prints the nanoseconds that one call of a trivial function takes, in new threads or, with 0, in
// the main one. With TURNS, calls a function that loops that often instead, and prints the cycles
// that it found itself to take.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static long calls;
static unsigned long long own_cycles;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) long trivial(long value) {
  __asm__ volatile("" : "+r"(value));
  return value * 3 + 1;
}

// One long chain of dependent instructions, which the processor cannot overlap with a probe.
__attribute__((noinline)) long lengthy(long value, long turns) {
  const unsigned long long start = __builtin_ia32_rdtsc();
  for (long turn = 0; turn < turns; ++turn) {
    value = value * value | 1;
    __asm__ volatile("" : "+r"(value));
  }
  own_cycles += __builtin_ia32_rdtsc() - start;
  return value;
}

static void* call_trivial(void* unused) {
  long value = 0;
  for (long turn = 0; turn < calls; ++turn) value += trivial(turn);
  __asm__ volatile("" : : "r"(value));
  return unused;
}

int main(int argc, char** argv) {
  enum { kMostThreads = 16 };
  if (argc < 3) return 2;
  calls = atol(argv[1]);
  const int count = atoi(argv[2]);
  if (count > kMostThreads) return 2;
  const long turns = argc > 3 ? atol(argv[3]) : 0;
  const double start = seconds();
  if (turns != 0) {
    long value = 3;
    for (long turn = 0; turn < calls; ++turn) value = lengthy(value, turns);
    printf("%llu %.9f\n", own_cycles, seconds() - start);
    return value == 0;
  }
  if (count == 0) call_trivial(NULL);
  pthread_t threads[kMostThreads];
  for (int index = 0; index < count; ++index) {
    pthread_create(&threads[index], NULL, call_trivial, NULL);
  }
  for (int index = 0; index < count; ++index) pthread_join(threads[index], NULL);
  printf("%.3f\n", (seconds() - start) / (double)calls * 1e9);
  return 0;
}
