#include "tracer/access.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "arch/x86/syscalls.hpp"
#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "tracer/seccomp.hpp"
#include "tracer/thread.hpp"

namespace sprof {
namespace {

const TaskStatus& own_status() {
  static const TaskStatus status = status_of(getpid());
  return status;
}

// The kernel tells another user's limits only in /proc.
std::optional<uint64_t> soft_limit_of(pid_t tid, std::string_view label) {
  const std::string limits = read_file(proc_path(tid, "limits")).value_or("");
  const size_t line = limits.find(label);
  if (line == std::string::npos) return std::nullopt;
  const char* text = limits.c_str() + line + label.size();
  char* end = nullptr;
  const uint64_t limit = std::strtoull(text, &end, 10);
  return end == text ? UINT64_MAX : limit;
}

// glibc turns it on after we have planted the executable's probes, and only when asked to.
bool asks_for_shadow_stack(pid_t tid) {
  const std::string environment = read_file(proc_path(tid, "environ")).value_or("");
  const size_t start = environment.find("GLIBC_TUNABLES=");
  if (start == std::string::npos) return false;
  const std::string_view tunables(environment.c_str() + start);
  return tunables.find("=SHSTK") != std::string_view::npos ||
         tunables.find(",SHSTK") != std::string_view::npos;
}

constexpr const char* kShadowStackObstacle =
    "it uses a hardware shadow stack (CET), which forbids the calls that probes move; take SHSTK "
    "out of its GLIBC_TUNABLES";

}  // namespace

Access::Access(pid_t tid, Abi abi, bool began_with_ours, bool is_new_child)
    : tid_(tid), abi_(abi), status_(read_status(tid)) {
  const TaskStatus& own = own_status();
  if (!status_) return;
  if (status_->seccomp_mode == 0) {
    filters_ = Filters::None;
  } else if (status_->seccomp_mode == own.seccomp_mode && began_with_ours &&
             (own.seccomp_filters ? status_->seccomp_filters == own.seccomp_filters
                                  : is_new_child)) {
    filters_ = Filters::Ours;
  }
}

Access Access::of(const Thread& thread) {
  const Process& process = *thread.process;
  return {thread.tid, process.abi, process.began_with_our_filters, process.is_being_launched};
}

Access Access::of_untraced(pid_t tid) {
  return {tid, read_abi(tid).value_or(Abi::X86_64), began_with_our_filters(tid), false};
}

Access Access::of_command(Abi abi) {
  return {getpid(), abi, true, true};
}

Obstacle Access::to_inspect() const {
  if (FileDescriptor::open(proc_path(tid_, "mem"), O_RDONLY)) return std::nullopt;
  if (errno != EACCES && errno != EPERM && (errno != ENOENT || has_vanished(tid_))) {
    return "its memory cannot be opened: " + errno_text(errno);
  }
  if (const auto latest = read_status(tid_); latest && latest->has_no_memory()) {
    return "the process has ended";
  }
  return "it is not dumpable (it changed its identity, or asked not to be); run sprof as root or "
         "with CAP_SYS_PTRACE";
}

bool Access::reaches_closed_processes() {
  return own_status().has_capability(CAP_SYS_PTRACE) &&
         own_status().has_capability(CAP_DAC_OVERRIDE);
}

bool Access::filters_allow(std::string_view call) const {
  if (filters_ == Filters::Ours) return verdict_of_our_filters(abi_, call) == FilterVerdict::Allows;
  return filters_ == Filters::None ||
         (can_suspend_filters() && filters_of_tracee_allow(tid_, abi_, call));
}

bool Access::can_suspend_filters() {
  // A capability of an inner user namespace does not count.
  static const bool can = own_status().has_capability(CAP_SYS_ADMIN) &&
                          own_status().seccomp_mode == 0 && is_in_first_user_namespace(getpid());
  return can;
}

Obstacle Access::to_inject(std::span<const std::string_view> calls) const {
  if (filters_ == Filters::None || can_suspend_filters()) return std::nullopt;
  if (!status_) return "there is no telling whether it has a seccomp filter";
  if (filters_ == Filters::Unknown) {
    return "its seccomp filter might kill it for a system call made on our behalf, and only "
           "CAP_SYS_ADMIN can suspend that";
  }
  for (const std::string_view call : calls) {
    const FilterVerdict verdict = verdict_of_our_filters(abi_, call);
    // A call with no name stands for one that is skipped, which may as well be refused.
    if (verdict == FilterVerdict::Kills || (verdict == FilterVerdict::Refuses && !call.empty())) {
      return fmt::format(
          "the seccomp filter that it shares with sprof forbids {}; allow that in the container's "
          "or service's profile",
          call.empty() ? "skipping a call" : call);
    }
  }
  return std::nullopt;
}

Obstacle Access::to_arm_timer() const {
  if (Obstacle obstacle = to_inspect()) return obstacle;
  return to_inject(std::to_array<std::string_view>({"getitimer", "setitimer", "rt_sigaction"}));
}

Obstacle Access::to_keep_probes() const {
  return status_ && status_->has_shadow_stack ? kShadowStackObstacle : to_inspect();
}

Obstacle Access::to_plant_probes() const {
  if (Obstacle obstacle = to_keep_probes()) return obstacle;
  if (abi_ == Abi::X86_64 && own_status().may_have_shadow_stack && asks_for_shadow_stack(tid_)) {
    return kShadowStackObstacle;
  }
  return to_inject(std::to_array<std::string_view>(
      {mmap_call(abi_), "munmap", "memfd_create", "close", "rt_sigaction"}));
}

Obstacle Access::to_time_calls() const {
  constexpr unsigned long kHasFsGsBase = 2;
  constexpr unsigned kStrictMode = 1;
  if (abi_ == Abi::X86_64 && (getauxval(AT_HWCAP2) & kHasFsGsBase) == 0) {
    return "--time needs rdfsbase, which Linux allows from version 5.9; --calls does not";
  }
  if (status_ && status_->seccomp_mode == kStrictMode) {
    return "strict seccomp forbids it to read the time-stamp counter; --calls does not need that";
  }
  return std::nullopt;
}

bool Access::has_locking_limit() const {
  if (status_ && status_->has_capability(CAP_IPC_LOCK) && is_in_first_user_namespace(tid_)) {
    return false;
  }
  return soft_limit_of(tid_, "Max locked memory") != UINT64_MAX;
}

Obstacle Access::to_map(uint64_t bytes) const {
  constexpr uint64_t kOurShare = 16;
  const uint64_t limit = soft_limit_of(tid_, "Max address space").value_or(UINT64_MAX);
  const uint64_t used = status_ ? status_->mapped_bytes : 0;
  if (bytes <= (limit - std::min(used, limit)) / kOurShare) return std::nullopt;
  return "probes would take too much of the address space that it has left (RLIMIT_AS); raise its "
         "'ulimit -v'";
}

}  // namespace sprof
