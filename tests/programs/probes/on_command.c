// Calls `work` as often as each line of its input says, inside one long call of `serve`.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "probes/expect.h"

OPAQUE long work(long value) {
  USE(value);
  return value + 1;
}

static void forbid_memfd(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof code / sizeof code[0], code};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

OPAQUE void serve(void) {
  char line[64];
  for (say_ready(); fgets(line, sizeof line, stdin) != NULL; say_ready()) {
    if (strcmp(line, "crash\n") == 0) abort();
    if (strcmp(line, "sandbox\n") == 0) forbid_memfd();
    for (long left = atol(line); left > 0; --left) USE(work(left));
  }
}

int main(void) {
  serve();
  return 0;
}
