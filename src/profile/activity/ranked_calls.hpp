#pragma once

#include <vector>

#include "profile/profile.hpp"

namespace sprof {

struct RankedCall : SlowCall {
  bool has_all_callees = true;  // Not if they come from a trace that lacks some calls.
};

struct RankedCalls {
  std::vector<RankedCall> calls;  // Slowest first.
  size_t omitted = 0;             // By `top`.
};

// The calls that were kept, as the slowest of their function or in the trace. Zero for all.
RankedCalls rank_calls(const Profile& profile, size_t top);

// Every timed call at least this long was kept. Zero if all were.
nanoseconds calls_are_complete_from(const Profile& profile);

// An Error, which names the recording option, unless single calls were recorded.
void require_kept_calls(const Profile& profile);

}  // namespace sprof
