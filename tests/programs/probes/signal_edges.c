// Signals that find a thread where it is hardest to take out of a probe.
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "probes/awkward_code.h"
#include "probes/expect.h"

#ifdef __x86_64__
#define REG_PC REG_RIP
#define SYSTEM_CALL "syscall"
#define CLOBBERED_BY_KERNEL "rcx", "r11", "memory"
#define READ_ARGUMENTS "a"(0), "D"(ends[0]), "S"(&byte), "d"(1)
#else
#define REG_PC REG_EIP
#define SYSTEM_CALL "int $0x80"
#define CLOBBERED_BY_KERNEL "memory"
#define READ_ARGUMENTS "a"(3), "b"(ends[0]), "c"(&byte), "d"(1)
#endif

ALIGNED(divides, "div %eax\n mov $2, %eax\n ret")
ALIGNED(fills, "rep stosb\n nop\n nop\n nop\n ret")
ALIGNED(enters_kernel, SYSTEM_CALL "\n nop\n nop\n nop\n ret")

enum { kRaces = 40, kAlarms = 4 };

extern char __executable_start[], etext[];
static volatile int traps, alarms;
static int ends[2];

OPAQUE void probed(void) {
  __atomic_add_fetch(&traps, 1, __ATOMIC_SEQ_CST);
}

static void on_signal(int number, siginfo_t* info, void* context) {
  greg_t* pc = &((ucontext_t*)context)->uc_mcontext.gregs[REG_PC];
  if (number == SIGTRAP) probed();
  if (number == SIGFPE) {
    CHECK(info->si_addr == (void*)*pc);
    *pc += 2;
  }
  if (number == SIGVTALRM) CHECK((char*)*pc >= __executable_start && (char*)*pc < etext);
  if (number == SIGVTALRM || number == SIGALRM) ++alarms;
  if (number == SIGALRM && alarms == kAlarms) CHECK(write(ends[1], "", 1) == 1);
}

static void* raise_traps(void* unused) {
  for (int turn = 0; turn < kRaces; ++turn) raise(SIGTRAP);
  return unused;
}

static void take_traps(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, raise_traps, NULL) == 0);
  raise_traps(NULL);
  CHECK(pthread_join(thread, NULL) == 0);

  sigset_t trap, none;
  sigemptyset(&none);
  sigemptyset(&trap);
  sigaddset(&trap, SIGTRAP);
  sigprocmask(SIG_BLOCK, &trap, NULL);
  raise(SIGTRAP);
  sigsuspend(&none);
  sigprocmask(SIG_UNBLOCK, &trap, NULL);
  CHECK(traps == 2 * kRaces + 1);
}

static long fill_until_interrupted(void) {
  static char buffer[1 << 20];
  long calls = 0;
  for (int alarm = 1; alarm <= kAlarms; ++alarm) {
    // The timer counts user time, so it cannot fire before the call that sets it is over.
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, 12000}}, NULL);
    for (; alarms < alarm; ++calls) {
      char* to = buffer;
      size_t count = sizeof buffer;
      __asm__ volatile(SKIP_RED_ZONE "call fills" UNSKIP_RED_ZONE
                       : "+D"(to), "+c"(count)
                       :
                       : "memory");
    }
  }
  return calls;
}

int main(void) {
  const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  const int handled[] = {SIGTRAP, SIGFPE, SIGALRM, SIGVTALRM};
  for (int index = 0; index < 4; ++index) sigaction(handled[index], &action, NULL);
  take_traps();
  CHECK(CALL(divides, 0) == 2);
  const long fill_calls = fill_until_interrupted();

  char byte;
  alarms = 0;
  CHECK(pipe(ends) == 0);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
  long result;
  __asm__ volatile(SKIP_RED_ZONE "call enters_kernel" UNSKIP_RED_ZONE
                   : "=a"(result)
                   : READ_ARGUMENTS
                   : CLOBBERED_BY_KERNEL);
  CHECK(result == 1);

  EXPECT_CALLS(probed, 2 * kRaces + 1);
  EXPECT_CALLS(divides, 1);
  EXPECT_CALLS(fills, fill_calls);
  EXPECT_CALLS(enters_kernel, 1);
  return 0;
}
