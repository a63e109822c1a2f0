// What the programs that are hard to profile safely have in common.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "modes.h"

static volatile int leaf_calls;

__attribute__((unused)) OPAQUE static void leaf(void) {
  ++leaf_calls;
}

static inline void call_leaf(int times) {
  for (int call = 0; call < times; ++call) leaf();
}

// Gives `verdict` for the listed calls, up to a negative number, and `otherwise` for all others.
static inline void install_filter(const int* calls, unsigned verdict, unsigned otherwise) {
  struct sock_filter rules[100] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  unsigned short count = 1;
  for (; *calls >= 0; ++calls) {
    rules[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *calls, 0, 1);
    rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict);
  }
  rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
  const struct sock_fprog filter = {count, rules};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

#define FORBID(...) \
  install_filter((const int[]){__VA_ARGS__, -1}, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW)

// A child sends SIGWINCH at this interval, which only a traced process feels. Gives its id.
static inline pid_t start_pestering(unsigned microseconds) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0) return child;
  for (; getppid() == parent; usleep(microseconds)) kill(parent, SIGWINCH);
  _exit(0);
}
