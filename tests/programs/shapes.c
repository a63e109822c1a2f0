// Work whose right profile is known, and easy to get wrong.
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "modes.h"

OPAQUE static void* alone(void* unused) {
  BURN(0.4);
  return unused;
}

OPAQUE static void* together(void* unused) {
  BURN(0.05);
  return unused;
}

// Prints the CPU time of the eight threads, and of all.
static void one_then_eight(void) {
  pthread_t threads[8];
  alone(NULL);
  for (int index = 0; index < 8; ++index) threads[index] = start_thread(together, NULL);
  for (int index = 0; index < 8; ++index) pthread_join(threads[index], NULL);
  const double all = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
  printf("%f %f\n", all - seconds_on(CLOCK_THREAD_CPUTIME_ID), all);
}

OPAQUE static void count_to(long turns) {
  for (long turn = 0; turn < turns; ++turn) __asm__ volatile("" : "+r"(turn));
}

OPAQUE static void few_slow_calls(void) {
  for (int call = 0; call < 3; ++call) count_to(300000000);
  KEEP_FRAME();
}

OPAQUE static void many_quick_calls(void) {
  for (int call = 0; call < 3000; ++call) count_to(33333);
  KEEP_FRAME();
}

static void slow_and_quick(void) {
  const double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  few_slow_calls();
  const double middle = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  many_quick_calls();
  printf("%f\n", (middle - start) / (seconds_on(CLOCK_THREAD_CPUTIME_ID) - start));
}

#define HALF(name)                                          \
  OPAQUE static void name(double end) {                     \
    while (seconds_on(CLOCK_MONOTONIC) < end) KEEP_FRAME(); \
  }
HALF(first_half)
HALF(second_half)

static void in_step(void) {
  const double period = 1.0 / 997;
  const double start = seconds_on(CLOCK_MONOTONIC);
  for (int turn = 0; seconds_on(CLOCK_PROCESS_CPUTIME_ID) < 1; ++turn) {
    first_half(start + (turn + 0.5) * period);
    second_half(start + (turn + 1) * period);
  }
}

OPAQUE static void recurse(int depth) {
  if (depth > 0) {
    recurse(depth - 1);
  } else {
    for (const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.6;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
      count_to(3000000);
    }
  }
  KEEP_FRAME();
}

static void deep(void) {
  recurse(5000);
}

OPAQUE static void wide(void) {
  volatile char frame[128 << 10];
  frame[0] = 0;
  recurse(frame[0]);
  KEEP_FRAME();
}

static void deep_with_signals_blocked(void) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGPROF);
  sigprocmask(SIG_BLOCK, &all, NULL);
  deep();
  sigpending(&all);
  CHECK(sigisemptyset(&all));
}

static void on_other_stack(int signal) {
  recurse(signal - SIGUSR1);
}

static void alternate_stack(void) {
  const stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
  const struct sigaction action = {.sa_handler = on_other_stack, .sa_flags = SA_ONSTACK};
  CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
  spin(0.02);
  raise(SIGUSR1);
}

OPAQUE static void in_kernel(void) {
  static char buffer[1 << 20];
  const int zero = open("/dev/zero", O_RDONLY);
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.4) CHECK(read(zero, buffer, sizeof buffer) > 0);
}

static void generated(void) {
  // push fp; mov fp, sp; mov ecx, 10^7; 1: dec ecx; jnz 1b; pop fp; ret
  static const char loop[] =
      "\x55"
#ifdef __x86_64__
      "\x48"
#endif
      "\x89\xe5\xb9\x80\x96\x98\x00\xff\xc9\x75\xfc\x5d\xc3";
  void* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, loop, sizeof loop);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  fprintf(map, "%lx 20 replaced\n%lx 20 compiled just in time\n", (unsigned long)code,
          (unsigned long)code);
  fclose(map);
  puts(path);
  while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.2) ((void (*)(void))code)();
}

int main(int argc, char** argv) {
  MODE(one_then_eight);
  MODE(slow_and_quick);
  MODE(in_step);
  MODE(deep);
  MODE(wide);
  MODE(deep_with_signals_blocked);
  MODE(alternate_stack);
  MODE(in_kernel);
  MODE(generated);
  return 2;
}
