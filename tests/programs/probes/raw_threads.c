// Threads made by a bare clone share one thread pointer, and so race for one log.
#include <sched.h>
#include <unistd.h>

#include "probes/expect.h"

enum { kThreads = 4, kCalls = 500000, kStackSize = 1 << 16 };
static int finished;

OPAQUE long work(long value) {
  USE(value);
  return value + 1;
}

static int call_often(void* unused) {
  for (long call = 0; call < kCalls; ++call) USE(work(call));
  __atomic_fetch_add(&finished, 1, __ATOMIC_SEQ_CST);
  return unused != NULL;
}

int main(void) {
  _Alignas(16) static char stacks[kThreads][kStackSize];
  const int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
  for (int index = 0; index < kThreads; ++index) {
    CHECK(clone(call_often, stacks[index] + kStackSize, flags, NULL) > 0);
  }
  while (__atomic_load_n(&finished, __ATOMIC_SEQ_CST) < kThreads) usleep(1000);
  EXPECT_CALLS(work, kThreads * kCalls);
  return 0;
}
