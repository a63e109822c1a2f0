#pragma once

#include <span>
#include <string_view>

#include "os/permissions.hpp"

namespace sprof {

struct Thread;

// Permissions, and what a thread's seccomp filters let us have it do: finding that out takes ptrace
// or a child. The tracer, the clocks, the probes and `doctor` all ask here.
class Access : public Permissions {
 public:
  static Access of(const Thread& thread);
  static Access of_untraced(pid_t tid);
  static Access of_command(Abi abi);  // One that we are going to start.

  // Whether its seccomp filters are sure to pass a call that the program itself did not make.
  bool filters_allow(std::string_view call) const;

  // Making it run these calls under our control; with CAP_SYS_ADMIN its filters are suspended.
  Result<> can_inject(std::span<const std::string_view> calls) const;
  bool must_suspend_filters() const { return filters_ != Filters::None && can_suspend_filters(); }

  Result<> can_arm_timer() const;
  Result<> can_install_probes() const;

 private:
  enum class Filters { None, Ours, Unknown };

  Access(pid_t tid, Abi abi, bool began_with_ours, bool is_new_child);

  Filters filters_ = Filters::Unknown;
};

}  // namespace sprof
