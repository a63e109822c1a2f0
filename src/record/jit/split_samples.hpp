#pragma once

#include <functional>

#include "profile/profile.hpp"

namespace sprof {

// For rows whose stack means something else at different times. Each row for which `may_vary` holds
// is shared out, by its events, among the stacks that `stack_at` gives for them. Totals stay exact.
void split_samples_by_time(Profile& profile, const std::function<bool(StackId)>& may_vary,
                           const std::function<StackId(StackId, nanoseconds)>& stack_at);

}  // namespace sprof
