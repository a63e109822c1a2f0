// Two threads allocate without a rest. It answers each line on standard input once both have moved
// on. Before that, "trap" makes it check that SIGTRAP is its own. Build it with -fno-builtin.
#include <signal.h>
#include <stdatomic.h>

#include "heap/account.h"
#include "modes.h"

enum { WORKERS = 2 };
static atomic_uint progress[WORKERS];
static volatile int traps_seen;

static void count_trap(int signal) {
  (void)signal;
  ++traps_seen;
}

static void* churn(void* counter) {
  for (unsigned number = 0;; ++number, ++*(atomic_uint*)counter) {
    unsigned* block = used(malloc(100));
    *block = number;
    block = used(realloc(block, 5000));
    CHECK(*block == number);
    free(block);
  }
  return NULL;
}

static void await_progress(void) {
  for (int index = 0; index < WORKERS; ++index) {
    for (const unsigned before = progress[index]; progress[index] - before < 5;) usleep(500);
  }
}

static void check_own_trap(void) {
  const int seen = traps_seen;
  raise(SIGTRAP);
  await_progress();
  struct sigaction action;
  CHECK(traps_seen == seen + 1);
  CHECK(sigaction(SIGTRAP, NULL, &action) == 0 && action.sa_handler == count_trap);
}

int main(int argc, char** argv) {
  sigset_t blocked;
  sigemptyset(&blocked);
  if (argc > 1 && strcmp(argv[1], "blocks") == 0) sigfillset(&blocked);
  if (argc > 1 && strcmp(argv[1], "handles") == 0) signal(SIGTRAP, count_trap);
  sigprocmask(SIG_SETMASK, &blocked, NULL);
  for (int index = 0; index < WORKERS; ++index) start_thread(churn, &progress[index]);
  say_ready();
  for (char line[20]; fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) {
    if (strcmp(line, "trap\n") == 0) check_own_trap();
    await_progress();
    puts("well");
  }
  return 0;
}
