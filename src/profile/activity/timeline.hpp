#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/call_graph.hpp"

namespace sprof {

// The shown measure in equal intervals of time.
struct Timeline {
  struct Interval {
    int64_t running = 0;  // Or the whole amount, of a measure that is not time.
    int64_t runnable = 0;
    int64_t waiting = 0;
    int64_t locked_out = 0;                    // The part of `waiting` with a known lock holder.
    std::optional<CallGraph::NodeId> hottest;  // By its own part of `running`.
  };

  // The gauges of one name, added over processes, at their highest in each interval.
  struct Level {
    std::string name;
    std::string unit;
    std::vector<int64_t> values;
  };

  nanoseconds start{};
  nanoseconds step{};                          // A round length.
  std::vector<std::vector<Interval>> threads;  // Those that were asked for.
  std::vector<Interval> sum;                   // Of every thread.
  std::vector<Level> levels;
  int64_t greatest_of_a_thread = 0;  // Of `running`.
};

// The threads that have samples; first those that most ran, or wanted to.
std::vector<ThreadId> busiest_threads(const Profile& profile);

Timeline make_timeline(const CallGraph& graph, const std::vector<ThreadId>& threads,
                       TimeRange range, size_t most_intervals);

}  // namespace sprof
