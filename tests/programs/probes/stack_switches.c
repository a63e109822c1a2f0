// longjmp, handlers on an alternate stack, and coroutines that move between threads.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include "probes/expect.h"

enum { kJumps = 1000, kSignals = 50, kResumes = 40, kStackSize = 1 << 16 };

static jmp_buf landing;
static sigjmp_buf signal_landing;
static ucontext_t scheduler, coroutine;
static volatile int progress, leaves_handler_by_jump;

OPAQUE void depth_three(void) {
  if (progress >= 0) longjmp(landing, 1);
}

OPAQUE void depth_two(void) {
  depth_three();
  KEEP_FRAME();
}

OPAQUE void depth_one(void) {
  depth_two();
  KEEP_FRAME();
}

OPAQUE void handler(int number) {
  if (leaves_handler_by_jump) siglongjmp(signal_landing, number);
}

OPAQUE void raises(void) {
  raise(SIGUSR1);
  KEEP_FRAME();
}

OPAQUE void yields(void) {
  CHECK(swapcontext(&coroutine, &scheduler) == 0);
}

OPAQUE void coroutine_body(void) {
  for (int turn = 1; turn < kResumes; ++turn) {
    ++progress;
    yields();
  }
}

OPAQUE void* resumes(void* unused) {
  CHECK(swapcontext(&scheduler, &coroutine) == 0);
  return unused;
}

static void take_signals(void) {
  char alternate[kStackSize];  // Above the frames that it interrupts.
  const stack_t stack = {.ss_sp = alternate, .ss_size = sizeof alternate};
  const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
  CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
  for (volatile int turn = 0; turn < kSignals; ++turn) {
    leaves_handler_by_jump = turn % 2;
    if (sigsetjmp(signal_landing, 1) == 0) raises();
  }
}

static void run_coroutine(void) {
  static char stack[kStackSize];
  CHECK(getcontext(&coroutine) == 0);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  coroutine.uc_link = &scheduler;
  makecontext(&coroutine, coroutine_body, 0);
  for (int turn = 0; turn < kResumes; ++turn) {
    pthread_t thread;
    if (turn % 4 != 1) {
      resumes(NULL);
    } else {
      CHECK(pthread_create(&thread, NULL, resumes, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
  }
  CHECK(progress == kResumes - 1);
}

int main(int argc, char** argv) {
  take_signals();
  run_coroutine();
  for (volatile int turn = 0; turn < kJumps; ++turn) {
    if (setjmp(landing) == 0) depth_one();
  }
  if (argc > 1) BURN(atof(argv[1]));  // No abandoned frame may be charged for this.

  EXPECT_CALLS(depth_one, kJumps);
  EXPECT_CALLS(depth_two, kJumps);
  EXPECT_CALLS(depth_three, kJumps);
  EXPECT_CALLS(handler, kSignals);
  EXPECT_CALLS(raises, kSignals);
  EXPECT_CALLS(resumes, kResumes);
  EXPECT_CALLS(yields, kResumes - 1);
  EXPECT_CALLS(coroutine_body, 1);
  return 0;
}
