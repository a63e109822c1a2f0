#pragma once

#include <sys/types.h>

#include <functional>

#include "base/result.hpp"

namespace sprof {

// What the tracer takes on, by itself or on request.
struct TracingPolicy {
  bool follows_children = true;
  bool is_detaching = false;  // From then on, no new process or program is recorded.

  // Fails if the program of this thread must run untraced.
  std::function<Result<>(pid_t tid)> check_program = [](pid_t) { return Result<>(); };
};

}  // namespace sprof
