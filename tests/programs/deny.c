// deny CALL[,CALL...] COMMAND...: runs a command under a seccomp filter, as a container would.
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

static void install(struct sock_filter* rules, unsigned short count) {
  struct sock_fprog filter = {count, rules};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void refuse(unsigned number, unsigned verdict) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, verdict),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  install(rules, sizeof rules / sizeof rules[0]);
}

// As on kernels before 5.3.
static void refuse_system_call_info(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[0])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0x420e, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EIO),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  install(rules, sizeof rules / sizeof rules[0]);
}

int main(int argc, char** argv) {
  CHECK(argc > 2);
  if (strstr(argv[1], "perf_event_open")) refuse(SYS_perf_event_open, SECCOMP_RET_ERRNO | EPERM);
  if (strstr(argv[1], "process_vm_readv")) refuse(SYS_process_vm_readv, SECCOMP_RET_ERRNO | EPERM);
  if (strstr(argv[1], "pidfd_getfd")) refuse(SYS_pidfd_getfd, SECCOMP_RET_ERRNO | EPERM);
  if (strstr(argv[1], "memfd_create")) refuse(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS);
  if (strstr(argv[1], "ptrace")) refuse(SYS_ptrace, SECCOMP_RET_ERRNO | EPERM);
  if (strstr(argv[1], "getitimer")) refuse(SYS_getitimer, SECCOMP_RET_KILL_PROCESS);
  if (strstr(argv[1], "syscall_info")) refuse_system_call_info();
  execvp(argv[2], argv + 2);
  return 127;
}
