#pragma once

#include <sys/types.h>

#include <optional>

#include "arch/x86/abi.hpp"
#include "base/result.hpp"
#include "os/procfs.hpp"

namespace sprof {

const TaskStatus& own_status();  // As it was when first asked for.

// What this kernel and this user's privileges let us do with one thread, as far as /proc tells. A
// process can change the answers with any system call, unseen, so this is made where it is needed
// and is good only while the thread stays stopped.
class Permissions {
 public:
  Permissions(pid_t tid, Abi abi) : tid_(tid), abi_(abi), status_(read_status(tid)) {}

  // Opening its memory, mappings and descriptors in /proc, or those of a child that it makes.
  Result<> can_inspect() const;
  static bool reaches_closed_processes();  // Those that are not dumpable.
  static bool can_suspend_filters();       // Of seccomp, in a tracee.

  bool handles(int signal) const {
    return status_ && (status_->caught_signals & signal_bit(signal)) != 0;
  }

  Result<> can_keep_probes() const;  // For a process that has them already.
  Result<> can_time_calls() const;

  // Whether memory that we map into it counts against a limit once it calls mlockall.
  bool has_locking_limit() const;
  bool has_locked_memory() const { return status_ && status_->locked_bytes != 0; }
  Result<> can_map(uint64_t bytes) const;

 protected:
  pid_t tid() const { return tid_; }
  Abi abi() const { return abi_; }
  const std::optional<TaskStatus>& status() const { return status_; }
  Result<> will_stay_without_shadow_stack() const;

 private:
  pid_t tid_;
  Abi abi_;
  std::optional<TaskStatus> status_;
};

}  // namespace sprof
