#include "os/refusals.hpp"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file_descriptor.hpp"
#include "os/procfs.hpp"

namespace sprof {
namespace {

// The kernel answers nonsense with an error of its own, unless a filter gets there first.
bool filter_refuses_perf() {
  return status_of(getpid()).seccomp_mode != 0 &&
         syscall(SYS_perf_event_open, nullptr, 0, -1, -1, ~0UL) < 0 && errno != EINVAL;
}

rlim_t soft_limit(decltype(RLIMIT_NOFILE) resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

// Zero if it is not there.
int read_kernel_setting(const char* name) {
  return std::atoi(read_file(std::string("/proc/sys/kernel/") + name).value_or("0").c_str());
}

}  // namespace

std::string explain_seccomp(std::string_view refused_call) {
  return fmt::format(
      "a seccomp filter refuses {0}; allow {0} in the container's or service's profile",
      refused_call);
}

std::string explain_unknown_refusal(pid_t pid, int error_number) {
  return fmt::format(
      "{}; {}a security module such as AppArmor or SELinux may forbid it, so see the audit log",
      errno_text(error_number), pid != 0 ? "it was not dumpable for a moment, or " : "");
}

std::optional<Failure> explain_access(pid_t pid) {
  if (pid == 0) return std::nullopt;
  const auto live = live_thread_of(pid);
  const auto target = live ? read_status(*live) : std::nullopt;
  if (!live) return Failure::process_ended();
  if (!target)
    return Failure("/proc does not show it (hidepid); run sprof as its user, or as root");
  const TaskStatus own = status_of(getpid());
  if (own.has_capability(CAP_SYS_PTRACE)) return std::nullopt;
  const char* remedy = geteuid() == 0 ? "grant CAP_SYS_PTRACE (docker run --cap-add SYS_PTRACE)"
                                      : "run sprof as root or with CAP_SYS_PTRACE";
  if (target->real_user != own.effective_user || target->effective_user != own.effective_user) {
    return Failure("it belongs to user {}; run sprof as that user, or {}", target->effective_user,
                   remedy);
  }
  if ((target->capabilities & ~own.capabilities) != 0) {
    return Failure("it has capabilities that sprof lacks; {}", remedy);
  }
  if (read_link(proc_path(*live, "exe")).empty()) {
    if (status_of(*live).has_no_memory())
      return Failure("the process has ended, or is a kernel thread");
    return Failure("it is not dumpable (it changed its identity, or asked not to be); {}", remedy);
  }
  return std::nullopt;
}

std::optional<Failure> explain_yama(bool is_our_child) {
  const int scope = read_kernel_setting("yama/ptrace_scope");
  if (scope >= 3)
    return Failure("Yama forbids all tracing until reboot (kernel.yama.ptrace_scope is 3)");
  if (status_of(getpid()).has_capability(CAP_SYS_PTRACE) || scope < (is_our_child ? 2 : 1)) {
    return std::nullopt;
  }
  return Failure(
      "Yama forbids it (kernel.yama.ptrace_scope is {}); {}grant CAP_SYS_PTRACE, or lower that "
      "setting",
      scope, scope == 1 ? "start the program with 'sprof run', " : "");
}

std::string explain_perf_failure(pid_t pid, int error_number) {
  if (error_number == EMFILE) return explain_descriptor_limit();
  if (filter_refuses_perf()) return explain_seccomp("perf_event_open");
  if (error_number == ENOSYS || error_number == ENOENT) return "this kernel has no perf events";
  const int paranoid = read_kernel_setting("perf_event_paranoid");
  const TaskStatus own = status_of(getpid());
  // Levels above 2 come from Debian's and Ubuntu's patch, which CAP_PERFMON does not satisfy.
  if (paranoid > 2 && !own.has_capability(CAP_SYS_ADMIN)) {
    return fmt::format("kernel.perf_event_paranoid is {}; set it to 2, or grant CAP_SYS_ADMIN",
                       paranoid);
  }
  const auto cause = explain_access(pid);
  return cause ? cause->reason() : explain_unknown_refusal(pid, error_number);
}

std::string explain_locked_memory() {
  return fmt::format("locked memory is limited to {} KiB (RLIMIT_MEMLOCK); raise 'ulimit -l'",
                     soft_limit(RLIMIT_MEMLOCK) / 1024);
}

std::string explain_descriptor_limit() {
  return fmt::format(
      "it needs a descriptor for each thread and CPU, and the limit is {} "
      "(RLIMIT_NOFILE); raise 'ulimit -n'",
      soft_limit(RLIMIT_NOFILE));
}

}  // namespace sprof
