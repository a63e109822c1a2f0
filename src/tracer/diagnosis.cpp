#include "tracer/diagnosis.hpp"

#include <sys/ptrace.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "os/procfs.hpp"
#include "os/refusals.hpp"
#include "os/target_memory.hpp"
#include "tracer/child_events.hpp"

namespace sprof {
namespace {

// The kernel answers nonsense with an error of its own, unless a filter gets there first.
bool filter_refuses_ptrace() {
  return status_of(getpid()).seccomp_mode != 0 && ptrace(PTRACE_CONT, -1, nullptr, nullptr) != 0 &&
         errno != ESRCH;
}

}  // namespace

std::string explain_ptrace_failure(pid_t pid, int error_number) {
  if (filter_refuses_ptrace()) return explain_seccomp("ptrace");
  const pid_t traced = pid == 0 ? getpid() : pid;
  for (const pid_t tid : list_threads(traced)) {
    const pid_t tracer = status_of(tid).tracer;
    const TaskStatus other = status_of(tracer);
    if (tracer != 0 && other.pid != getpid()) {
      return fmt::format("it is already traced by process {} ({}); end that tracer first",
                         other.pid, other.name);
    }
  }
  if (auto cause = explain_access(pid)) return cause->reason();
  if (auto cause = explain_yama(pid == 0)) return cause->reason();
  return explain_unknown_refusal(pid, error_number);
}

// Opening a process's memory takes the same rights as tracing it, Yama's included.
bool looks_traceable(pid_t pid) {
  const auto is_traced = [](pid_t tid) { return status_of(tid).tracer != 0; };
  return !filter_refuses_ptrace() && TargetMemory(live_thread_or_leader(pid)).is_open() &&
         std::ranges::none_of(list_threads(pid), is_traced);
}

int try_ptrace(pid_t pid) {
  const pid_t target = pid != 0 ? live_thread_or_leader(pid) : fork();
  if (target < 0) return errno;
  if (target == 0) {
    for (;;) pause();
  }
  int error = 0;
  // The end of the tracing thread lets go without a stop.
  std::thread([&] {
    error = ptrace(PTRACE_SEIZE, target, nullptr, nullptr) == 0 ? 0 : errno;
  }).join();
  if (pid == 0) {
    kill(target, SIGKILL);
    wait_for_exit(target);
  }
  return error;
}

}  // namespace sprof
