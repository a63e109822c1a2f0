// Keeps threads inside probed functions, and makes a new one every millisecond, until its input
// ends. A coroutine stays parked in a probed function all along.
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "probes/expect.h"

static volatile int is_over, has_woken;
static ucontext_t outside, parked;

OPAQUE unsigned mix(unsigned value) {
  USE(value);
  return value * 3 + 1;
}

OPAQUE unsigned mix_twice(unsigned value) {
  const unsigned result = mix(mix(value));
  USE(result);
  return result;
}

OPAQUE void* brief(void* unused) {
  CHECK(mix_twice(1) == 13);
  return unused;
}

OPAQUE void* steady(void* unused) {
  for (unsigned turn = 0; !is_over; ++turn) CHECK(mix_twice(turn) == 9 * turn + 4);
  return unused;
}

OPAQUE void* spawner(void* unused) {
  while (!is_over) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, brief, NULL) == 0 && pthread_join(thread, NULL) == 0);
    usleep(1000);
  }
  return unused;
}

// Lingers, so that attach and detach often find the steady thread in here.
OPAQUE void on_alarm(int number) {
  USE(mix((unsigned)number));
  usleep(1000);
}

OPAQUE void parks(void) {
  CHECK(swapcontext(&parked, &outside) == 0);
  has_woken = 1;
}

int main(void) {
  static char stack[1 << 16];
  getcontext(&parked);
  parked.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  parked.uc_link = &outside;
  makecontext(&parked, parks, 0);
  CHECK(swapcontext(&outside, &parked) == 0);

  pthread_t threads[2];
  sigset_t alarm;
  sigemptyset(&alarm);
  sigaddset(&alarm, SIGALRM);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
  CHECK(pthread_create(&threads[0], NULL, steady, NULL) == 0);
  sigprocmask(SIG_BLOCK, &alarm, NULL);
  CHECK(pthread_create(&threads[1], NULL, spawner, NULL) == 0);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL);
  usleep(20000);  // By then the C library has the memory that it will reuse for brief threads.
  say_ready();
  while (getchar() != EOF) continue;
  is_over = 1;
  CHECK(pthread_join(threads[0], NULL) == 0 && pthread_join(threads[1], NULL) == 0);
  CHECK(swapcontext(&outside, &parked) == 0 && has_woken);
  return 0;
}
