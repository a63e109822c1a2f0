// moves MODE CPU: starts wherever it is confined, and goes to CPU in one of several ways.
#include <sched.h>

#include "modes.h"

static char** arguments;

static void move_to(int cpu) {
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET((size_t)cpu, &only);
  CHECK(sched_setaffinity(0, sizeof only, &only) == 0);
}

static void move(void) {
  move_to(atoi(arguments[2]));
}

OPAQUE static void at_home(void) {
  BURN(0.1);
}

OPAQUE static void away(void) {
  BURN(0.3);
}

static void itself(void) {
  at_home();
  move();
  away();
}

static void* move_and_work(void* unused) {
  move();
  away();
  return unused;
}

static void in_thread(void) {
  at_home();
  CHECK(pthread_join(start_thread(move_and_work, NULL), NULL) == 0);
}

// The worker's parent is gone within microseconds, and neither fork nor exit is recorded.
static void in_orphan(void) {
  at_home();
  int ends[2];
  CHECK(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    move();
    if (fork() == 0) away();
    _exit(0);
  }
  expect_success(child);
  close(ends[1]);
  char byte;
  CHECK(read(ends[0], &byte, 1) == 0);
}

static void by_exec(void) {
  at_home();
  move();
  CHECK(execl(arguments[3], arguments[3], "after_exec", NULL) == 0);
}

#ifdef SUCCESSOR
OPAQUE static void after_exec(void) {
  BURN(0.3);
}
#else
static void after_exec(void) {}
#endif

static void* exec_now(void* unused) {
  CHECK(execl(arguments[0], arguments[0], "at_home", NULL) == 0);
  return unused;
}

static void execs_in_thread(void) {
  start_thread(exec_now, NULL);
  pause();
}

static void* park(void* unused) {
  pause();
  return unused;
}

// Works for each line of its input, among as many idle threads as its argument says.
static void on_request(void) {
  for (int count = atoi(arguments[2]); count > 0; --count) start_thread(park, NULL);
  say_ready();
  for (char line[16]; fgets(line, sizeof line, stdin);) {
    line[0] == 'h' ? at_home() : away();
    say_ready();
  }
}

int main(int argc, char** argv) {
  arguments = argv;
  MODE(at_home);
  MODE(itself);
  MODE(in_thread);
  MODE(in_orphan);
  MODE(by_exec);
  MODE(after_exec);
  MODE(execs_in_thread);
  MODE(on_request);
  return 2;
}
