#pragma once

#include <vector>

#include "profile/profile.hpp"

// Questions about single timed calls, and about what threads did during them.
namespace sprof {

constexpr size_t kSlowCallsPerFunction = 100;

// The trace and the slow calls together, each call once, by start; a caller before its callees.
std::vector<Span> kept_calls(const Profile& profile);

std::vector<const SlowCall*> slowest_calls(const Profile& profile);  // Slowest first.

// For each of `calls`, which are in the order of kept_calls(): the index of the innermost one of
// its thread that holds it, or kNoCaller.
constexpr uint32_t kNoCaller = UINT32_MAX;
std::vector<uint32_t> callers_among(const std::vector<Span>& calls);

// Keeps the slowest calls of each function, and raises its `complete_from` to match.
void trim_slow_calls(Profile& profile);

// For when some of the trace is dropped: only the slow calls can be relied on from then on.
void limit_completeness_to_slow_calls(Profile& profile);

// The part of an event that lies in a range; its amount is zero if none does. A wait is cut to
// size. A sample belongs to the moment it was taken, but cannot have run for longer than the range
// had lasted by then, which matters for a thread that works in bursts.
Event part_within(Event event, TimeRange range);

// Finds a thread's events by time.
class EventIndex {
 public:
  explicit EventIndex(const Profile& profile);

  std::vector<Event> during(ThreadId thread, TimeRange range) const;  // See part_within().

 private:
  struct ThreadEvents {
    std::vector<Event> events;
    std::vector<nanoseconds> latest_end;  // Of the events up to each.
  };

  std::vector<ThreadEvents> threads_;
};

}  // namespace sprof
