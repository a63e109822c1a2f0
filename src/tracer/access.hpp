#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "arch/x86/abi.hpp"
#include "base/result.hpp"
#include "os/procfs.hpp"

namespace sprof {

struct Thread;

// Why something cannot be done, and what would help. Empty if it can.
using Obstacle = std::optional<std::string>;

inline Result<> as_result(const Obstacle& obstacle) {
  if (!obstacle) return {};
  return obstacle->empty() ? Failure::process_ended() : Failure(*obstacle);
}

// What this kernel, sandbox and user let us do with one process. The tracer, the clocks, the probes
// and `doctor` all ask here. A process can change the answers with any system call, unseen, so an
// Access is made where it is needed and is good only while the thread stays stopped.
class Access {
 public:
  static Access of(const Thread& thread);
  static Access of_untraced(pid_t tid);
  static Access of_command(Abi abi);  // One that we are going to start.

  // Opening its memory, mappings and descriptors in /proc, or those of a child that it makes.
  Obstacle to_inspect() const;
  static bool reaches_closed_processes();  // Those that are not dumpable.

  bool handles(int signal) const {
    return status_ && (status_->caught_signals & signal_bit(signal)) != 0;
  }

  // Whether its seccomp filters are sure to pass a call that the program itself did not make.
  bool filters_allow(std::string_view call) const;

  // Making it run these calls under our control; with CAP_SYS_ADMIN its filters are suspended.
  Obstacle to_inject(std::span<const std::string_view> calls) const;
  bool must_suspend_filters() const { return filters_ != Filters::None && can_suspend_filters(); }
  static bool can_suspend_filters();

  Obstacle to_arm_timer() const;
  Obstacle to_plant_probes() const;
  Obstacle to_keep_probes() const;  // For a process that has them already.
  Obstacle to_time_calls() const;

  // Whether memory that we map into it counts against a limit once it calls mlockall.
  bool has_locking_limit() const;
  bool has_locked_memory() const { return status_ && status_->locked_bytes != 0; }
  Obstacle to_map(uint64_t bytes) const;

  Result<> can_inspect() const { return as_result(to_inspect()); }
  Result<> can_arm_timer() const { return as_result(to_arm_timer()); }
  Result<> can_install_probes() const { return as_result(to_plant_probes()); }
  Result<> can_keep_probes() const { return as_result(to_keep_probes()); }
  Result<> can_time_calls() const { return as_result(to_time_calls()); }
  Result<> can_map(uint64_t bytes) const { return as_result(to_map(bytes)); }

 private:
  enum class Filters { None, Ours, Unknown };

  Access(pid_t tid, Abi abi, bool began_with_ours, bool is_new_child);

  pid_t tid_;
  Abi abi_;
  std::optional<TaskStatus> status_;
  Filters filters_ = Filters::Unknown;
};

}  // namespace sprof
