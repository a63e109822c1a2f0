// malloc_loop PAIRS THREADS [SIZE]: prints the nanoseconds that a malloc and its free take.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_THREADS = 64 };
static long pairs;
static size_t size = 64;

static void* churn(void* unused) {
  for (long pair = 0; pair < pairs; ++pair) {
    void* block = malloc(size);
    __asm__ volatile("" : "+r"(block) : : "memory");
    free(block);
  }
  return unused;
}

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char** argv) {
  const int count = argc > 2 ? atoi(argv[2]) : 0;
  if (count < 1 || count > MOST_THREADS) return 2;
  pairs = atol(argv[1]);
  if (argc > 3) size = (size_t)atol(argv[3]);
  pthread_t threads[MOST_THREADS];
  const double start = nanoseconds();
  for (int index = 1; index < count; ++index) pthread_create(&threads[index], NULL, churn, NULL);
  churn(NULL);
  for (int index = 1; index < count; ++index) pthread_join(threads[index], NULL);
  printf("pair %f\n", (nanoseconds() - start) / (double)pairs);
  return 0;
}
