#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

// The real cause of a refusal by the kernel, and its smallest remedy, in one line.
// A `pid` of 0 stands for a child that sprof starts itself.
namespace sprof {

std::string explain_perf_failure(pid_t pid, int error_number);
std::string explain_locked_memory();
std::string explain_descriptor_limit();
std::string explain_seccomp(std::string_view refused_call);
std::string explain_unknown_refusal(pid_t pid, int error_number);

// Nothing if that is not the cause. The first is the checks that ptrace and perf share.
std::optional<Failure> explain_access(pid_t pid);
std::optional<Failure> explain_yama(bool is_our_child);

}  // namespace sprof
