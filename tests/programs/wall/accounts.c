// Spends its time in known ways, and prints "NAME ELAPSED RUNNING QUEUED" for each, in seconds.
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "modes.h"

typedef struct {
  double elapsed, running, queued;
} Times;

static Times times_now(void) {
  char text[100] = "";
  double queued = 0;
  const int file = open("/proc/thread-self/schedstat", O_RDONLY);
  CHECK(read(file, text, sizeof text - 1) > 0 && sscanf(text, "%*s %lf", &queued) == 1);
  close(file);
  return (Times){seconds_on(CLOCK_MONOTONIC), seconds_on(CLOCK_THREAD_CPUTIME_ID), queued / 1e9};
}

#define MEASURE(function)                                                 \
  do {                                                                    \
    const Times before = times_now();                                     \
    function();                                                           \
    const Times after = times_now();                                      \
    printf(#function " %f %f %f\n", after.elapsed - before.elapsed,       \
           after.running - before.running, after.queued - before.queued); \
  } while (0)

OPAQUE static void compute(void) {
  BURN(0.1);
}

OPAQUE static void map_pages(void) {
  const size_t size = 1 << 20;
  for (const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.3;
       seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
    munmap(mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), size);
  }
}

OPAQUE static void long_nap(void) {
  usleep(200000);
  KEEP_FRAME();
}

OPAQUE static void naps(void) {
  for (const double end = seconds_on(CLOCK_MONOTONIC) + 0.3; seconds_on(CLOCK_MONOTONIC) < end;) {
    usleep(10000);
  }
}

OPAQUE static void tiny_naps(void) {
  for (const double end = seconds_on(CLOCK_MONOTONIC) + 0.2; seconds_on(CLOCK_MONOTONIC) < end;) {
    usleep(1);
  }
}

static void* hog(void* unused) {
  prctl(PR_SET_NAME, "hog");
  return spin_forever(unused);
}

// From here on the caller shares one CPU, and does not take it from the others when it wakes.
static void compete(int policy) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  for (int hogs = 0; hogs < 2; ++hogs) start_thread(hog, NULL);
  CHECK(sched_setscheduler(0, policy, &(struct sched_param){0}) == 0);
}

static void system_time(void) {
  MEASURE(map_pages);
  MEASURE(compute);
}

static void crowded(void) {
  compete(SCHED_BATCH);
  MEASURE(naps);
  MEASURE(compute);
}

static void* wait_then_spin(void* pipe_end) {
  char byte;
  prctl(PR_SET_NAME, "starved");
  CHECK(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}) == 0);
  CHECK(read(*(int*)pipe_end, &byte, 1) == 1);
  return spin_forever(NULL);
}

static void starved(void) {
  int ends[2];
  CHECK(pipe(ends) == 0);
  compete(SCHED_OTHER);
  start_thread(wait_then_spin, ends);
  CHECK(write(ends[1], "", 1) == 1);
  say_ready();
  pause();
}

static void short_waits(void) {
  CHECK(prctl(PR_SET_TIMERSLACK, 10000) == 0);
  MEASURE(long_nap);
  MEASURE(tiny_naps);
}

static void* brief(void* lives) {
  const double start = seconds_on(CLOCK_MONOTONIC);
  usleep(400);
  *(double*)lives += seconds_on(CLOCK_MONOTONIC) - start;
  return NULL;
}

static void short_threads(void) {
  double lives = 0;
  const double start = seconds_on(CLOCK_MONOTONIC);
  while (seconds_on(CLOCK_MONOTONIC) < start + 0.3) pthread_join(start_thread(brief, &lives), NULL);
  printf("threads %f 0 0\nmain %f 0 0\n", lives, seconds_on(CLOCK_MONOTONIC) - start);
}

OPAQUE static void unwatched(void) {
  BURN(0.3);
}

static void profiler_stopped(void) {
  int profiler = 0;
  say_ready();
  CHECK(scanf("%d", &profiler) == 1);
  MEASURE(long_nap);
  CHECK(kill(profiler, SIGSTOP) == 0);
  MEASURE(unwatched);
  CHECK(kill(profiler, SIGCONT) == 0);
  MEASURE(compute);
}

static void work_and_sleep(void) {
  MEASURE(compute);
  MEASURE(long_nap);
  MEASURE(map_pages);
}

static void not_dumpable(void) {
  CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
  MEASURE(long_nap);
}

int main(int argc, char** argv) {
  MODE(system_time);
  MODE(crowded);
  MODE(starved);
  MODE(short_waits);
  MODE(short_threads);
  MODE(profiler_stopped);
  MODE(work_and_sleep);
  MODE(not_dumpable);
  return 2;
}
