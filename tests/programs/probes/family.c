// A probed function called by threads and by every kind of child.
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probes/expect.h"

enum { kThreads = 4 };

static long calls_per_thread = 200;

OPAQUE long work(long value) {
  USE(value);
  return value * 3 + 1;
}

OPAQUE void* work_often(void* times) {
  for (long turn = 0; turn < (long)times; ++turn) USE(work(turn));
  return NULL;
}

static void reap(pid_t child) {
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  work_often((void*)1);
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "child") == 0) return work_often((void*)10) != NULL;
  if (argc > 1) calls_per_thread = atol(argv[1]);

  pid_t child = fork();
  work_often((void*)calls_per_thread);
  if (child == 0) _exit(0);
  reap(child);

  child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) _exit(work(0) != 1);
  reap(child);

  char* arguments[] = {argv[0], "child", NULL};
  CHECK(posix_spawn(&child, argv[0], NULL, NULL, arguments, environ) == 0);
  reap(child);

  char command[4096];
  snprintf(command, sizeof command, "'%s' child", argv[0]);
  CHECK(system(command) == 0);

  pthread_t threads[kThreads];
  for (int index = 0; index < kThreads; ++index) {
    CHECK(pthread_create(&threads[index], NULL, work_often, (void*)calls_per_thread) == 0);
  }
  for (int index = 0; index < kThreads; ++index) CHECK(pthread_join(threads[index], NULL) == 0);

  EXPECT_CALLS(work, (2 + kThreads) * calls_per_thread + 3 + 1 + 10 + 10);
  return 0;
}
