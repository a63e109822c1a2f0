#pragma once

#include <optional>
#include <vector>

#include "profile/call_graph.hpp"
#include "profile/timed_calls.hpp"

namespace sprof {

// Some of what one thread did in some stretches of time.
struct ThreadActivity {
  std::vector<CallGraph::NodeId> path;  // Outermost first.
  bool includes_callees = false;        // Light stacks below `path` were added to it.
  ThreadState state = ThreadState::Running;
  int64_t amount = 0;  // Of the shown measure.
  ThreadId lock_holder = kNoThread;
  std::vector<TimeRange> waits;  // Only with a lock holder.
};

// Says what threads did when, in a few lines: a stack with under 5% is added to its caller's.
class ActivityFinder {
 public:
  explicit ActivityFinder(const CallGraph& graph) : graph_(graph), events_(graph.profile()) {}

  const CallGraph& graph() const { return graph_; }

  // Heaviest first, and no sample is in two. Paths start below the called function.
  std::vector<ThreadActivity> during_call(const Span& call) const;

  // The ranges may overlap. Paths start below the C library's start-up code.
  std::vector<ThreadActivity> during(ThreadId thread, std::vector<TimeRange> ranges) const;

 private:
  std::vector<ThreadActivity> summarize(const std::vector<Event>& events,
                                        std::optional<CallGraph::NodeId> root) const;

  const CallGraph& graph_;
  EventIndex events_;
};

int64_t total_of(const std::vector<ThreadActivity>& activities);

// "running", "kernel", "waiting" or "runnable", as --state spells them.
const char* name_of(ThreadState state);

}  // namespace sprof
