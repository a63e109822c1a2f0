#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

// The real cause of a refusal by the kernel, and its smallest remedy, in one line.
// A `pid` of 0 stands for a child that sprof starts itself.
namespace sprof {

std::string explain_ptrace_failure(pid_t pid, int error_number);
std::string explain_perf_failure(pid_t pid, int error_number);
std::optional<std::string> explain_yama(bool is_our_child);
std::string explain_locked_memory();
std::string explain_descriptor_limit();

// Tries PTRACE_SEIZE, which stops nothing, and lets go again. Returns 0 or an errno.
int try_ptrace(pid_t pid);

}  // namespace sprof
