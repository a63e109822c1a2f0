#pragma once

#include <optional>
#include <set>
#include <vector>

#include "profile/call_graph.hpp"

namespace sprof {

// The waits in one function for locks that one thread held.
struct LockWaits {
  CallGraph::NodeId function = 0;  // What called the locking code.
  ThreadId holder = kNoThread;
  int64_t time = 0;
  std::set<ThreadId> waiters;
  std::vector<TimeRange> when;
};

// Longest first. Waits whose holder is unknown are left out.
std::vector<LockWaits> lock_waits(const CallGraph& graph);

bool has_lock_holders(const Profile& profile);

}  // namespace sprof
