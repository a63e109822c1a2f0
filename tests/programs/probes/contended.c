// contended threads|forks|clones|late: many callers of one function, from one place, all at once.
// Clones share their creator's thread pointer; "late" starts some beside ordinary threads.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probes/expect.h"

enum { kCallers = 40, kCalls = 400000, kStackSize = 1 << 16 };  // More callers than an arc's slots.

static atomic_int finished_clones;

__attribute__((noinline)) long counted(long value) {
  USE(value);
  return value * 3 + 1;
}

__attribute__((noinline)) static void* call_often(void* unused) {
  for (long turn = 0; turn < kCalls; ++turn) USE(counted(turn));
  return unused;
}

static int run_clone(void* unused) {
  call_often(unused);
  ++finished_clones;
  return 0;
}

static int start_clone(int index) {
  static char stacks[kCallers][kStackSize] __attribute__((aligned(16)));
  const int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
  return clone(run_clone, stacks[index] + kStackSize, flags, NULL) > 0;
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  pthread_t threads[kCallers];
  int thread_count = 0;
  int clone_count = 0;
  call_often(NULL);
  for (int index = 0; index < kCallers; ++index) {
    if (strcmp(argv[1], "forks") == 0) {
      if (fork() != 0) continue;
      call_often(NULL);
      _exit(0);
    }
    if (strcmp(argv[1], "clones") == 0 || (strcmp(argv[1], "late") == 0 && index >= 4)) {
      clone_count += start_clone(index);
    } else {
      thread_count += pthread_create(&threads[thread_count], NULL, call_often, NULL) == 0;
    }
  }
  call_often(NULL);
  while (thread_count > 0) pthread_join(threads[--thread_count], NULL);
  while (finished_clones < clone_count) usleep(1000);
  while (wait(NULL) > 0) continue;
  EXPECT_CALLS(counted, (kCallers + 2L) * kCalls);
  return 0;
}
