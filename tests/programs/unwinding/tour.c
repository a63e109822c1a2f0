// Passes once through every kind of frame, for a test that unwinds at each instruction.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static volatile int sink;

OPAQUE static void use(void* memory) {
  sink = *(unsigned char*)memory;
}

OPAQUE static void realigned(int size) {
  _Alignas(64) char aligned[64] = {0};
  use(aligned);
  char sized[size];
  sized[0] = 0;
  use(sized);
}

OPAQUE static int compare(const void* left, const void* right) {
  realigned(24 + sink);
  return *(const int*)left - *(const int*)right;
}

OPAQUE static void on_signal(int number) {
  realigned(number);
  KEEP_FRAME();
}

OPAQUE static void on_signal_with_info(int number, siginfo_t* info, void* context) {
  use(info);
  use(context);
  sink = number;
}

OPAQUE static void signals(void) {
  static char other_stack[1 << 16];
  const stack_t stack = {.ss_sp = other_stack, .ss_size = sizeof other_stack};
  const struct sigaction action = {.sa_sigaction = on_signal_with_info,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK};
  CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR2, &action, NULL) == 0);
  signal(SIGUSR1, on_signal);
  raise(SIGUSR1);
  raise(SIGUSR2);
  KEEP_FRAME();
}

int main(void) {
  int numbers[] = {3, 1, 2};
#ifdef SKIP_START_UP
  __asm__ volatile("int3");
#endif
  qsort(numbers, 3, sizeof *numbers, compare);
  CHECK(seconds_on(CLOCK_MONOTONIC_COARSE) > 0);
  signals();
  const pid_t child = vfork();
  if (child == 0) _exit(0);
  CHECK(waitpid(child, NULL, 0) == child);
  return 0;
}
