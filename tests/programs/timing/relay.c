// Two threads pass one coroutine back and forth, so each call of hop() returns on the other thread.
// The calls of tick() fill the threads' logs meanwhile.
#include <pthread.h>
#include <semaphore.h>
#include <ucontext.h>

#include "spin.h"

enum { kHops = 4000, kTicks = 100 };

static ucontext_t coroutine, schedulers[2];
static sem_t turns[2];
static char stack[1 << 18];

OPAQUE static void tick(void) {
  KEEP_FRAME();
}

OPAQUE static void hop(int from) {
  CHECK(swapcontext(&coroutine, &schedulers[from]) == 0);
}

static void run_coroutine(void) {
  for (int number = 0; number < kHops; ++number) {
    for (int count = 0; count < kTicks; ++count) tick();
    hop(number % 2);
  }
}

static void* schedule(void* turn) {
  const int self = (sem_t*)turn == &turns[1];
  for (int number = self; number <= kHops; number += 2) {
    while (sem_wait(turn) != 0) CHECK(errno == EINTR);
    CHECK(swapcontext(&schedulers[self], &coroutine) == 0);
    CHECK(sem_post(&turns[1 - self]) == 0);
  }
  return NULL;
}

int main(void) {
  CHECK(sem_init(&turns[0], 0, 1) == 0 && sem_init(&turns[1], 0, 0) == 0);
  CHECK(getcontext(&coroutine) == 0);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  coroutine.uc_link = &schedulers[0];
  makecontext(&coroutine, run_coroutine, 0);
  pthread_t other;
  CHECK(pthread_create(&other, NULL, schedule, &turns[1]) == 0);
  schedule(&turns[0]);
  CHECK(pthread_join(other, NULL) == 0);
  return 0;
}
