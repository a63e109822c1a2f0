#include "tracer/seccomp.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "arch/x86/syscalls.hpp"
#include "os/procfs.hpp"

namespace sprof {
namespace {

std::optional<SeccompResult> try_in_child(Abi abi, long number) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{1, 1};  // Zero would not stop a core that goes into a pipe.
    setrlimit(RLIMIT_CORE, &no_core);
    const int64_t result = make_dummy_call(abi, number);
    _exit(result == -EPERM || result == -EACCES || result == -ENOSYS ? 1 : 0);
  }
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) return std::nullopt;
  if (!WIFEXITED(status)) return SeccompResult::Kills;
  return WEXITSTATUS(status) == 0 ? SeccompResult::Allows : SeccompResult::Refuses;
}

// Runs the instructions that filters use to tell calls apart, and gives up at any other.
bool filter_allows(std::span<const sock_filter> program, Abi abi, long number) {
  const uint32_t arch = audit_arch(abi);
  uint32_t value = 0;
  for (size_t index = 0; index < program.size(); ++index) {
    const sock_filter step = program[index];
    const auto branch = [&](bool is_true) { index += is_true ? step.jt : step.jf; };
    switch (step.code) {
      case BPF_LD | BPF_W | BPF_ABS:
        if (step.k > offsetof(seccomp_data, arch)) return false;
        value = step.k == offsetof(seccomp_data, nr) ? static_cast<uint32_t>(number) : arch;
        break;
      case BPF_JMP | BPF_JA: index += step.k; break;
      case BPF_JMP | BPF_JEQ: branch(value == step.k); break;
      case BPF_JMP | BPF_JGT: branch(value > step.k); break;
      case BPF_JMP | BPF_JGE: branch(value >= step.k); break;
      case BPF_JMP | BPF_JSET: branch((value & step.k) != 0); break;
      case BPF_RET: return step.k == SECCOMP_RET_ALLOW || step.k == SECCOMP_RET_LOG;
      default: return false;
    }
  }
  return false;
}

}  // namespace

bool filters_of_tracee_allow(pid_t tid, Abi abi, std::string_view call) {
  constexpr long kGetFilter = 0x420c;
  std::vector<sock_filter> program(BPF_MAXINSNS);
  for (long index = 0;; ++index) {
    const long size = syscall(SYS_ptrace, kGetFilter, tid, index, program.data());
    if (size < 0) return errno == ENOENT && index > 0;
    if (!filter_allows(std::span(program).first(size_t(size)), abi, syscall_number(abi, call))) {
      return false;
    }
  }
}

bool began_with_our_filters(pid_t pid) {
  const TaskStatus own = status_of(getpid());
  if (own.seccomp_mode == 0) return true;
  const auto has_ours = [&](pid_t other) {
    return own.seccomp_filters && status_of(other).seccomp_filters == own.seccomp_filters;
  };
  // `docker exec` gives each command a copy of the filter of the container's first process.
  const TaskStatus target = status_of(pid);
  if (has_ours(1) && target.pid == target.pid_in_namespace) return true;

  std::set<pid_t> sources{getpid()};
  for (pid_t ancestor = own.parent; has_ours(ancestor) && sources.insert(ancestor).second;) {
    ancestor = status_of(ancestor).parent;
  }
  for (std::set<pid_t> seen; pid > 0 && seen.insert(pid).second; pid = status_of(pid).parent) {
    if (sources.contains(pid)) return true;
  }
  return false;
}

SeccompResult result_of_our_filters(Abi abi, std::string_view call) {
  static std::map<std::pair<Abi, long>, SeccompResult> known;
  const std::pair key(abi, call.empty() ? -1 : syscall_number(abi, call));
  if (!known.contains(key)) {
    const auto verdict = try_in_child(abi, key.second);
    if (!verdict) return SeccompResult::Kills;
    known[key] = *verdict;
  }
  return known[key];
}

}  // namespace sprof
