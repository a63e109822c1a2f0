#include "os/permissions.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <unistd.h>

#include <cerrno>

#include "arch/x86/cpu_features.hpp"
#include "base/file_descriptor.hpp"

namespace sprof {
namespace {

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

// glibc turns it on after we have installed the executable's probes, and only when asked to.
bool asks_for_shadow_stack(pid_t tid) {
  const std::string environment = read_file(proc_path(tid, "environ")).value_or("");
  const char* value = variable_in(environment, "GLIBC_TUNABLES");
  if (value == nullptr) return false;
  const std::string_view tunables(value);
  return tunables.find("=SHSTK") != std::string_view::npos ||
         tunables.find(",SHSTK") != std::string_view::npos;
}

Failure shadow_stack_failure() {
  return Failure(
      "it uses a hardware shadow stack (CET), which forbids the calls that probes move; take SHSTK "
      "out of its GLIBC_TUNABLES");
}

}  // namespace

const TaskStatus& own_status() {
  static const TaskStatus status = status_of(getpid());
  return status;
}

Result<> Permissions::can_inspect() const {
  if (FileDescriptor::open(proc_path(tid_, "mem"), O_RDONLY)) return {};
  if (!open_was_refused(tid_)) {
    return Failure("its memory cannot be opened: {}", errno_text(errno));
  }
  if (const auto latest = read_status(tid_); latest && latest->has_no_memory()) {
    return Failure::process_ended();
  }
  return Failure(
      "it is not dumpable (it changed its identity, or asked not to be); run sprof as root or "
      "with CAP_SYS_PTRACE");
}

bool Permissions::reaches_closed_processes() {
  return own_status().has_capability(CAP_SYS_PTRACE) &&
         own_status().has_capability(CAP_DAC_OVERRIDE);
}

bool Permissions::can_suspend_filters() {
  // A capability of an inner user namespace does not count.
  static const bool can = own_status().has_capability(CAP_SYS_ADMIN) &&
                          own_status().seccomp_mode == 0 && is_in_first_user_namespace(getpid());
  return can;
}

Result<> Permissions::can_keep_probes() const {
  return status_ && status_->has_shadow_stack ? shadow_stack_failure() : can_inspect();
}

Result<> Permissions::will_stay_without_shadow_stack() const {
  if (abi_ == Abi::X86_64 && own_status().may_have_shadow_stack && asks_for_shadow_stack(tid_)) {
    return shadow_stack_failure();
  }
  return {};
}

Result<> Permissions::can_time_calls() const {
  constexpr unsigned kStrictMode = 1;
  if (!can_read_thread_pointer(abi_)) {
    return Failure("--time needs rdfsbase, which Linux allows from version 5.9; --calls does not");
  }
  if (status_ && status_->seccomp_mode == kStrictMode) {
    return Failure(
        "strict seccomp forbids it to read the time-stamp counter; --calls does not need that");
  }
  return {};
}

bool Permissions::has_locking_limit() const {
  if (status_ && status_->has_capability(CAP_IPC_LOCK) && is_in_first_user_namespace(tid_)) {
    return false;
  }
  return soft_limit_of(tid_, "Max locked memory") != UINT64_MAX;
}

Result<> Permissions::can_map(uint64_t bytes) const {
  constexpr uint64_t kOurShare = 16;
  const uint64_t limit = soft_limit_of(tid_, "Max address space").value_or(UINT64_MAX);
  const uint64_t used = status_ ? status_->mapped_bytes : 0;
  if (bytes <= (limit - std::min(used, limit)) / kOurShare) return {};
  return Failure(
      "probes would take too much of the address space that it has left (RLIMIT_AS); raise its "
      "'ulimit -v'");
}

}  // namespace sprof
