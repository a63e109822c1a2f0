// machine ROUNDS [threads|forks [again]]: a small interpreter, with every way of reaching a block:
// a jump table, calls and tail calls through pointers, a cold part, recursion, longjmp and a
// library's callback. It prints a checksum, and does the same work in each run. With `again`, it
// says that it is ready, and then does that work once for each newline on its input.
#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>

#include "spin.h"

typedef unsigned (*Operation)(unsigned);

OPAQUE static unsigned twice(unsigned x) {
  return 2 * x + 1;
}

OPAQUE static unsigned halve(unsigned x) {
  return x / 2 + 7;
}

static Operation volatile operations[] = {twice, twice, twice, halve};

OPAQUE static unsigned apply(unsigned which, unsigned x) {
  return operations[which % 4](x);
}

static inline unsigned mix(unsigned x) {
  return x % 3 == 0 ? x * 5 + 1 : x ^ x >> 3;
}

OPAQUE static unsigned depth_of(unsigned x) {
  return x < 2 ? x : depth_of(x / 2) + depth_of(x / 3) + 1;
}

__attribute__((cold, noinline)) static void give_up(jmp_buf back) {
  longjmp(back, 1);
}

OPAQUE static unsigned step(unsigned turn, unsigned x, jmp_buf back) {
  switch (turn % 8) {
    case 0: x += 3; __attribute__((fallthrough));
    case 1: return mix(x) + 1;
    case 2: return operations[turn / 8 % 4](x) + 1;
    case 3: return apply(turn / 8, x) ^ 5;
    case 4: return x + depth_of(turn % 50);
    case 5:
      if (turn % 1000 == 5) give_up(back);
      return x - 9;
    case 6:
      for (unsigned bit = 0; bit < turn % 7; ++bit) x = mix(x + bit);
      return x;
    default: return ~x;
  }
}

static int compare(const void* left, const void* right) {
  return *(const int*)left - *(const int*)right;
}

OPAQUE static void* run(void* rounds) {
  volatile unsigned x = 1;
  volatile unsigned turn = 0;
  jmp_buf back;
  if (setjmp(back)) turn = turn + 1;
  for (; turn < (unsigned long)rounds; turn = turn + 1) x = step(turn, x, back);
  int digits[] = {3, 1, 4, 1, 5, 9, 2, 6};
  qsort(digits, 8, sizeof *digits, compare);
  return (void*)(unsigned long)(x + (unsigned)digits[7]);
}

OPAQUE static void run_beside(const char* company, void* rounds) {
  pthread_t thread;
  const int has_thread = strcmp(company, "threads") == 0;
  if (has_thread) CHECK(pthread_create(&thread, NULL, run, rounds) == 0);
  if (strcmp(company, "forks") == 0 && fork() == 0) _exit(run(rounds) == NULL);
  printf("%lu\n", (unsigned long)run(rounds));
  if (has_thread) CHECK(pthread_join(thread, NULL) == 0);
  while (wait(NULL) > 0) continue;
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  void* rounds = (void*)strtoul(argv[1], NULL, 10);
  if (argc < 4) {
    run_beside(argc > 2 ? argv[2] : "", rounds);
    return 0;
  }
  puts("ready");
  while (fflush(stdout) == 0 && getchar() == '\n') run_beside(argv[2], rounds);
  return 0;
}
