#pragma once

#include <string>
#include <vector>

#include "worker/plan.hpp"

namespace sprof {

// The exit status of `run` when sprof itself fails, as with env(1) and timeout(1).
constexpr int kRunFailureStatus = 125;

// Starts a command and records it. Ends as the command did: gives its exit status, or dies of its
// signal.
int run_and_record(const Plan& plan, const std::vector<std::string>& words);

}  // namespace sprof
