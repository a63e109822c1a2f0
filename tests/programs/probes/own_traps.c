// A program with its own uses for SIGTRAP and for faults.
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "probes/expect.h"

#ifdef __x86_64__
#define REG_PC REG_RIP
#else
#define REG_PC REG_EIP
#endif

enum { kRounds = 10, kPage = 4096 };

static volatile int traps, faults, gives_up;
static int* page;
static sigjmp_buf escape;

OPAQUE int plain(int value) {
  USE(value);
  return value + 1;
}

OPAQUE void on_trap(int number) {
  traps = plain(traps);  // SIGTRAP is blocked here.
  USE(number);
}

OPAQUE void runs_int3(void) {
  __asm__ volatile("int3");
}

OPAQUE int loads(const volatile int* from) {
  return *from;
}

OPAQUE void on_fault(int number, siginfo_t* info, void* context) {
  const unsigned long pc = (unsigned long)((ucontext_t*)context)->uc_mcontext.gregs[REG_PC];
  CHECK(info->si_addr == page && pc - (unsigned long)loads < 64);
  ++faults;
  if (gives_up) siglongjmp(escape, number);
  CHECK(mprotect(page, kPage, PROT_READ) == 0);
}

static void call_with_all_blocked(void) {
  sigset_t all, before, during;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  plain(0);
  sigprocmask(SIG_SETMASK, &before, &during);
  CHECK(sigismember(&during, SIGTRAP));
}

int main(void) {
  signal(SIGTRAP, on_trap);
  call_with_all_blocked();
  for (int round = 0; round < kRounds; ++round) {
    raise(SIGTRAP);
    runs_int3();
  }
  CHECK(traps == 2 * kRounds);
  CHECK(signal(SIGTRAP, SIG_IGN) == on_trap);
  plain(0);
  raise(SIGTRAP);

  const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  page = mmap(NULL, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (volatile int round = 0; round < kRounds; ++round) {
    gives_up = round >= kRounds / 2;
    CHECK(mprotect(page, kPage, PROT_NONE) == 0);
    if (sigsetjmp(escape, 1) == 0) CHECK(loads(page) == 0);
  }
  CHECK(faults == kRounds);

  EXPECT_CALLS(plain, 2 * kRounds + 2);
  EXPECT_CALLS(on_trap, 2 * kRounds);
  EXPECT_CALLS(loads, kRounds);
  EXPECT_CALLS(on_fault, kRounds);
  return 0;
}
