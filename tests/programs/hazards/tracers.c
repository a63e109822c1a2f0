// Programs that trace, or ask to be traced.
#include <sys/ptrace.h>

#include "hazards/hazards.h"

static void expect_stop(pid_t child) {
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status));
}

static void is_asked(void) {
  const pid_t child = fork();
  if (child == 0) {
    CHECK(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
    raise(SIGSTOP);
    call_leaf(100);
    _exit(0);
  }
  expect_stop(child);
  CHECK(ptrace(PTRACE_CONT, child, NULL, NULL) == 0);
  expect_success(child);
}

static void attaches(void) {
  int gate[2];
  CHECK(pipe(gate) == 0);
  const pid_t child = fork();
  if (child == 0) {
    start_thread(spin_forever, NULL);
    CHECK(read(gate[0], gate, 1) == 1);
    call_leaf(100);
    _exit(0);
  }
  usleep(50000);
  CHECK(ptrace(PTRACE_ATTACH, child, NULL, NULL) == 0);
  expect_stop(child);
  CHECK(ptrace(PTRACE_DETACH, child, NULL, NULL) == 0 && write(gate[1], "x", 1) == 1);
  expect_success(child);
}

int main(int argc, char** argv) {
  call_leaf(100);
  MODE(is_asked);
  MODE(attaches);
  return 2;
}
