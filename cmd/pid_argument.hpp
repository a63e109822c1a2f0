#pragma once

#include <sys/types.h>

#include <string>

namespace sprof {

// The process that a PID argument names; a thread's id stands for its process. Or an Error.
pid_t parse_pid(const std::string& text);

}  // namespace sprof
