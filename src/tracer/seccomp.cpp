#include "tracer/seccomp.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <set>

#include "arch/x86/syscalls.hpp"
#include "tracer/procfs.hpp"

namespace sprof {
namespace {

std::optional<FilterVerdict> try_in_child(Abi abi, long number) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{1, 1};  // Zero would not stop a core that goes into a pipe.
    setrlimit(RLIMIT_CORE, &no_core);
    const int64_t result = make_vain_call(abi, number);
    _exit(result == -EPERM || result == -EACCES || result == -ENOSYS ? 1 : 0);
  }
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) return std::nullopt;
  if (!WIFEXITED(status)) return FilterVerdict::Kills;
  return WEXITSTATUS(status) == 0 ? FilterVerdict::Allows : FilterVerdict::Refuses;
}

}  // namespace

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

FilterVerdict verdict_of_our_filters(Abi abi, std::string_view call) {
  static std::map<std::pair<Abi, long>, FilterVerdict> known;
  const std::pair key(abi, call.empty() ? -1 : syscall_number(abi, call));
  if (!known.contains(key)) {
    const auto verdict = try_in_child(abi, key.second);
    if (!verdict) return FilterVerdict::Kills;
    known[key] = *verdict;
  }
  return known[key];
}

}  // namespace sprof
