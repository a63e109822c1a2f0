#pragma once

#include <sys/types.h>

#include <string>

#include "tracer/thread.hpp"

namespace sprof {

class Tracer;

bool exec_grants_privilege(const std::string& program, pid_t tid);

// Under an unprivileged tracer, exec silently ignores set-uid bits and file capabilities.
bool tracing_withholds_privilege(const std::string& program, pid_t tid);

// From an exec stop: has the thread repeat that exec as soon as it is released.
void exec_again(Tracer& tracer, Thread& thread);

}  // namespace sprof
