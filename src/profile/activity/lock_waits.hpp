#pragma once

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

// Whether it is part of how a lock is taken, and so says nothing of which lock.
bool is_locking_code(const CallGraph& graph, const CallGraph::Node& function);

}  // namespace sprof
