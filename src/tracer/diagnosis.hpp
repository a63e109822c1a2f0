#pragma once

#include <sys/types.h>

#include <string>

// What takes ptrace itself to find out. A `pid` of 0 stands for a child that sprof starts.
namespace sprof {

std::string explain_ptrace_failure(pid_t pid, int error_number);

// Whether a seize would succeed, as far as can be told without touching the process.
bool looks_traceable(pid_t pid);

// Tries PTRACE_SEIZE, which stops nothing, and lets go again. Returns 0 or an errno.
int try_ptrace(pid_t pid);

}  // namespace sprof
