#pragma once

#include <sys/types.h>

#include <optional>

#include "profile/profile.hpp"

namespace sprof {

// The rank that a launcher put in the process's environment, as a label; or no label. Nothing if
// the environment cannot be read, as during exec.
std::optional<Labels> read_rank_label(pid_t tid);

// A rank that the user gave wins. One that all threads share labels the whole recording, so that
// in a sum it selects counted calls and unsampled time too.
void settle_rank_labels(Profile& profile);

}  // namespace sprof
