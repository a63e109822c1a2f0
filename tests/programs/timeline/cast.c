// Threads that each do one thing, so that their timelines are known: "actor" runs first_act and
// then second_act, holding a lock that "waiter" wants; three "rival"s then share one CPU; 200
// "extra"s sleep.
#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

enum { EXTRAS = 200, RIVALS = 3 };

static pthread_mutex_t stage = PTHREAD_MUTEX_INITIALIZER;
static int rivals_cpu;

static inline __attribute__((always_inline)) void use_cpu_until(long milliseconds) {
  for (struct timespec used = {0}; used.tv_nsec < milliseconds * 1000000;) {
    for (volatile int round = 0; round < 200000; ++round) continue;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  }
}

__attribute__((noipa)) void first_act(void) {
  use_cpu_until(100);
}
__attribute__((noipa)) void second_act(void) {
  use_cpu_until(200);
}

__attribute__((noipa)) void play(void) {
  first_act();
  second_act();
  __asm__ volatile("");
}

static void* wait_for_stage(void* unused) {
  pthread_setname_np(pthread_self(), "waiter");
  pthread_mutex_lock(&stage);
  return unused;
}

static void* compete(void* unused) {
  pthread_setname_np(pthread_self(), "rival");
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(rivals_cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
  use_cpu_until(40);
  return unused;
}

static void* idle(void* unused) {
  pthread_setname_np(pthread_self(), "extra");
  for (;;) pause();
  return unused;
}

int main(void) {
  pthread_t threads[RIVALS];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  for (int index = 0; index < EXTRAS; ++index) pthread_create(threads, &small, idle, 0);
  pthread_setname_np(pthread_self(), "actor");
  pthread_mutex_lock(&stage);
  pthread_create(threads, 0, wait_for_stage, 0);
  play();
  pthread_mutex_unlock(&stage);
  rivals_cpu = sched_getcpu();
  for (int index = 0; index < RIVALS; ++index) pthread_create(&threads[index], 0, compete, 0);
  for (int index = 0; index < RIVALS; ++index) pthread_join(threads[index], 0);
}
