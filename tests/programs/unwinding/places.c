// Spends its time in the places that its arguments name.
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>

#include "spin.h"

#define FOR_A_WHILE(action)                                           \
  for (const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.15; \
       seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)                    \
    for (int turn = 0; turn < 20000; ++turn) action

OPAQUE static void in_vdso(void) {
  struct timespec now;
  FOR_A_WHILE(clock_gettime(CLOCK_MONOTONIC, &now));
}

OPAQUE static void in_plt(void) {
  volatile int sink = 0;
  FOR_A_WHILE(sink = abs(sink));
}

OPAQUE static void in_malloc(void) {
  FOR_A_WHILE(free(malloc(24)));
}

OPAQUE static void handler(int number) {
  (void)number;
  spin(0.1);
  KEEP_FRAME();
}

OPAQUE static void in_handler(void) {
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
  KEEP_FRAME();
}

OPAQUE static void coroutine(void) {
  spin(0.1);
  KEEP_FRAME();
}

OPAQUE static void in_coroutine(void) {
  static char stack[1 << 16];
  ucontext_t caller, callee;
  CHECK(getcontext(&callee) == 0);
  callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  callee.uc_link = &caller;
  makecontext(&callee, coroutine, 0);
  CHECK(swapcontext(&caller, &callee) == 0);
}

OPAQUE static void* thread_main(void* unused) {
  spin(0.1);
  return unused;
}

OPAQUE static void in_thread(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, thread_main, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

// No unwind data, no size, and no frame pointer.
void by_hand(void);
__asm__(
    ".text\n"
    "by_hand:\n"
#ifdef __x86_64__
    "  push %rbp; push %rbx; sub $40, %rsp; xor %ebp, %ebp; mov $2000, %ebx\n"
    "1: dec %ebx; jnz 1b\n"
    "  add $40, %rsp; pop %rbx; pop %rbp; ret\n"
#else
    "  push %ebp; push %ebx; sub $40, %esp; xor %ebp, %ebp; mov $2000, %ebx\n"
    "1: dec %ebx; jnz 1b\n"
    "  add $40, %esp; pop %ebx; pop %ebp; ret\n"
#endif
);

OPAQUE static void in_assembly(void) {
  FOR_A_WHILE(by_hand());
}

int main(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    if (strcmp(argv[index], "vdso") == 0) in_vdso();
    if (strcmp(argv[index], "plt") == 0) in_plt();
    if (strcmp(argv[index], "malloc") == 0) in_malloc();
    if (strcmp(argv[index], "handler") == 0) in_handler();
    if (strcmp(argv[index], "coroutine") == 0) in_coroutine();
    if (strcmp(argv[index], "thread") == 0) in_thread();
    if (strcmp(argv[index], "assembly") == 0) in_assembly();
  }
  return 0;
}
