// bare_tracer COMMAND...: the least that any sampler must do with ptrace, 997 times a second. It
// wakes, stops the one thread, copies its registers and stack, and resumes it. After the command's
// own output, it prints the percentage of a core that this took.
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kSecond = 1000000000, kPeriod = kSecond / 997, kStackBytes = 7000 };

static long nanoseconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

static int sample(pid_t target) {
  static char stack[kStackBytes];
  int status = 0;
  ptrace(PTRACE_INTERRUPT, target, NULL, NULL);
  while (waitpid(target, &status, WNOHANG) == 0) sched_yield();
  struct user_regs_struct registers;
  if (!WIFSTOPPED(status) || ptrace(PTRACE_GETREGS, target, NULL, &registers) != 0) return 0;
  const struct iovec local = {stack, sizeof stack};
  const struct iovec remote = {(void*)registers.rsp, sizeof stack};
  process_vm_readv(target, &local, 1, &remote, 1, 0);
  return ptrace(PTRACE_CONT, target, NULL, NULL) == 0;
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const pid_t target = fork();
  if (target == 0) _exit(execv(argv[1], argv + 1));
  prctl(PR_SET_TIMERSLACK, 1);
  if (target < 0 || ptrace(PTRACE_SEIZE, target, NULL, NULL) != 0) return 1;
  const long start = nanoseconds(CLOCK_MONOTONIC);
  long due = start;
  do {
    due += kPeriod;
    const struct timespec wake = {due / kSecond, due % kSecond};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
  } while (sample(target));
  printf("%.3f\n", 100 * (double)nanoseconds(CLOCK_PROCESS_CPUTIME_ID) / (double)(due - start));
  return 0;
}
