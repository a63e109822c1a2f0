#include "tracer/privileged_exec.hpp"

#include <elf.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "os/permissions.hpp"
#include "os/procfs.hpp"
#include "tracer/inject/remote_calls.hpp"

namespace sprof {
namespace {

// It may not: the program could have come from a descriptor that the exec has closed.
bool still_names_program(const Thread& thread, RuntimeAddress path_address) {
  const std::string path = thread.memory().read_path(path_address);
  const std::string as_we_see_it =
      proc_path(thread.tid, path.starts_with('/') ? "root" : "cwd/") + path;
  struct stat named {};
  struct stat running {};
  return stat(as_we_see_it.c_str(), &named) == 0 &&
         stat(proc_path(thread.tid, "exe").c_str(), &running) == 0 &&
         named.st_dev == running.st_dev && named.st_ino == running.st_ino;
}

}  // namespace

bool exec_grants_privilege(const std::string& program, pid_t tid) {
  struct stat file {};
  if (stat(program.c_str(), &file) != 0) return false;
  const bool grants = ((file.st_mode & S_ISUID) != 0 && file.st_uid != geteuid()) ||
                      ((file.st_mode & S_ISGID) != 0 && file.st_gid != getegid()) ||
                      getxattr(program.c_str(), "security.capability", nullptr, 0) > 0;
  struct statvfs mount {};
  return grants && statvfs(program.c_str(), &mount) == 0 && (mount.f_flag & ST_NOSUID) == 0 &&
         !status_of(tid).no_new_privileges;
}

bool tracing_withholds_privilege(const std::string& program, pid_t tid) {
  return !own_status().has_capability(CAP_SYS_PTRACE) && exec_grants_privilege(program, tid);
}

void exec_again(Tracer& tracer, Thread& thread) {
  const Abi abi = thread.process->abi;
  const unsigned word = word_size(abi);
  const auto registers = thread.registers();
  const auto path = read_auxiliary_value(thread.tid, abi, AT_EXECFN);
  if (!registers || !path || !still_names_program(thread, RuntimeAddress(*path))) return;
  // A new program's stack holds argc, then argv and envp, each ended by a null pointer.
  const auto count = thread.memory().read_word(registers->sp(), word);
  if (!count) return;
  const uint64_t arguments = registers->sp().value + word;
  RemoteCalls(tracer, thread)
      .leave_through("execve", {*path, arguments, arguments + (*count + 1) * word});
}

}  // namespace sprof
