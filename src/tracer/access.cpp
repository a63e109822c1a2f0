#include "tracer/access.hpp"

#include <unistd.h>

#include <array>

#include "arch/x86/syscalls.hpp"
#include "tracer/seccomp.hpp"
#include "tracer/thread.hpp"

namespace sprof {

Access::Access(pid_t tid, Abi abi, bool began_with_ours, bool is_new_child)
    : Permissions(tid, abi) {
  const TaskStatus& own = own_status();
  if (!status()) return;
  if (status()->seccomp_mode == 0) {
    filters_ = Filters::None;
  } else if (status()->seccomp_mode == own.seccomp_mode && began_with_ours &&
             (own.seccomp_filters ? status()->seccomp_filters == own.seccomp_filters
                                  : is_new_child)) {
    filters_ = Filters::Ours;
  }
}

Access Access::of(const Thread& thread) {
  const Process& process = *thread.process;
  return {thread.tid, process.abi, process.began_with_our_filters, process.is_launching()};
}

Access Access::of_untraced(pid_t tid) {
  return {tid, read_abi(tid).value_or(Abi::X86_64), began_with_our_filters(tid), false};
}

Access Access::of_command(Abi abi) {
  return {getpid(), abi, true, true};
}

bool Access::filters_allow(std::string_view call) const {
  if (filters_ == Filters::Ours) return result_of_our_filters(abi(), call) == SeccompResult::Allows;
  return filters_ == Filters::None ||
         (can_suspend_filters() && filters_of_tracee_allow(tid(), abi(), call));
}

Result<> Access::can_inject(std::span<const std::string_view> calls) const {
  if (filters_ == Filters::None || can_suspend_filters()) return {};
  if (!status()) return Failure("there is no telling whether it has a seccomp filter");
  if (filters_ == Filters::Unknown) {
    return Failure(
        "its seccomp filter might kill it for a system call made on our behalf, and only "
        "CAP_SYS_ADMIN can suspend that");
  }
  for (const std::string_view call : calls) {
    const SeccompResult verdict = result_of_our_filters(abi(), call);
    // A call with no name stands for one that is skipped, which may as well be refused.
    if (verdict == SeccompResult::Kills || (verdict == SeccompResult::Refuses && !call.empty())) {
      return Failure(
          "the seccomp filter that it shares with sprof forbids {}; allow that in the container's "
          "or service's profile",
          call.empty() ? "skipping a call" : call);
    }
  }
  return {};
}

Result<> Access::can_arm_timer() const {
  if (auto allowed = can_inspect(); !allowed) return allowed;
  return can_inject(std::to_array<std::string_view>({"getitimer", "setitimer", "rt_sigaction"}));
}

Result<> Access::can_install_probes() const {
  if (auto allowed = can_keep_probes(); !allowed) return allowed;
  if (auto allowed = will_stay_without_shadow_stack(); !allowed) return allowed;
  return can_inject(std::to_array<std::string_view>(
      {mmap_call(abi()), "munmap", "memfd_create", "close", "rt_sigaction"}));
}

}  // namespace sprof
