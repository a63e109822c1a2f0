#pragma once

#include <vector>

#include "profile/timed_calls.hpp"

namespace sprof {

// The slowest calls of one function.
class SlowestCalls {
 public:
  // Gives whether a call this long is to be added. If not, it counts as dropped.
  bool admits(nanoseconds duration) {
    if (duration > shortest_kept_) return true;
    longest_dropped_ = std::max(longest_dropped_, duration);
    return false;
  }
  void add(SlowCall call);

  nanoseconds complete_from() const { return longest_dropped_ + nanoseconds(1); }
  std::vector<SlowCall> take() { return std::move(calls_); }

 private:
  std::vector<SlowCall> calls_;    // A heap, with the shortest first.
  nanoseconds shortest_kept_{-1};  // Once it is full.
  nanoseconds longest_dropped_{-1};
};

}  // namespace sprof
