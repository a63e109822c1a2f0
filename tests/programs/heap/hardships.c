// Allocates while it does what is hard for a tracer. Build it with -fno-builtin.
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "hazards/hazards.h"
#include "heap/account.h"

#define ALLOCATES(name, size)                                      \
  OPAQUE static void* name(void) {                                 \
    for (int turn = 0; turn < 9; ++turn) free(used(malloc(size))); \
    void* kept = used(malloc(size));                               \
    DECLARE(10 * (size), 10, (size), 1);                           \
    return kept;                                                   \
  }

ALLOCATES(in_parent, 100)
ALLOCATES(in_child, 200)
ALLOCATES(in_spawned, 300)
ALLOCATES(after_exec, 400)
ALLOCATES(in_sandbox, 500)
ALLOCATES(with_signals_blocked, 600)

OPAQUE static void before_exec(void) {
  used(malloc(700));
  DECLARE(700, 1, 0, 0);
}

static char* self;

static void family(void) {
  void* inherited = in_parent();
  pid_t child = fork();
  if (child == 0) {
    free(inherited);
    in_child();
    _exit(0);
  }
  expect_success(child);
  CHECK(posix_spawn(&child, self, NULL, NULL, (char*[]){self, "in_spawned", NULL}, environ) == 0);
  expect_success(child);
  if ((child = fork()) == 0) {
    before_exec();
    execl(self, self, "after_exec", NULL);
  }
  expect_success(child);
}

static void sandboxed(void) {
  install_filter((const int[]){SYS_write, SYS_brk, SYS_getrandom, SYS_exit_group, -1},
                 SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS);
  in_sandbox();
}

static volatile int signals_seen;

static void count_signal(int signal) {
  (void)signal;
  ++signals_seen;
}

// A handler runs, and traps of the program's own come, at every point of a sampled call.
OPAQUE static void under_signals(void) {
  signal(SIGALRM, count_signal);
  const struct itimerval often = {{0, 700}, {0, 700}};
  CHECK(setitimer(ITIMER_REAL, &often, NULL) == 0);
  int turns = 0;
  for (; turns < 300 || signals_seen < 50; ++turns) {
    errno = EDOM;
    free(used(realloc(used(malloc(10)), 90)));
    CHECK(errno == EDOM);
  }
  CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
  DECLARE(100 * turns, 2 * turns, 0, 0);
}

static void signals(void) {
  free(used(malloc(1)));
  signal(SIGTRAP, count_signal);
  under_signals();
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  with_signals_blocked();
  sigprocmask(SIG_SETMASK, &before, &all);
  CHECK(sigismember(&all, SIGTRAP));
  const int seen = signals_seen;
  raise(SIGTRAP);
  CHECK(signals_seen > seen);
}

// Under a limit, mlockall has the probes taken out. Their memory is then the program's to use.
static void locks(void) {
  enum { SIZE = 1 << 18, COUNT = 32 };
  free(used(malloc(1)));
  mlockall(MCL_FUTURE);
  munlockall();
  char* regions[COUNT];
  for (int index = 0; index < COUNT; ++index) {
    regions[index] = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(regions[index], 1, SIZE);
  }
  say_ready();
  getchar();
  for (int index = 0; index < COUNT * SIZE; ++index)
    CHECK(regions[index / SIZE][index % SIZE] == 1);
}

// Exits 77 where perf is forbidden.
static void takes_debug_registers(void) {
  static long watched[4];
  for (int index = 0; index < 4; ++index) {
    struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof event,
                                    .bp_type = HW_BREAKPOINT_W,
                                    .bp_addr = (unsigned long)&watched[index],
                                    .bp_len = HW_BREAKPOINT_LEN_1,
                                    .exclude_kernel = 1};
    if (syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0) exit(77);
  }
  in_parent();
}

int main(int argc, char** argv) {
  self = argv[0];
  MODE(family);
  MODE(in_spawned);
  MODE(after_exec);
  MODE(sandboxed);
  MODE(signals);
  MODE(locks);
  MODE(takes_debug_registers);
  return 2;
}
