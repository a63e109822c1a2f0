#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "profile/profile.hpp"

namespace sprof {

struct TraceSettings {
  static constexpr size_t kMostCalls = 5'000'000;
  static constexpr size_t kMostSlowCalls = 1'000'000;
  static constexpr size_t kMostInnerCalls = 1000;

  static TraceSettings every_call() { return {std::nullopt, kMostCalls}; }
  static TraceSettings flight_recorder(nanoseconds slower_than) {
    return {slower_than, kMostSlowCalls};
  }

  std::optional<nanoseconds> slower_than;
  size_t most_calls = 0;
};

// For the flight recorder: one thread's latest short calls, in case a slow one is around them.
class RecentCalls {
 public:
  struct Inner {
    std::vector<Span> calls;
    bool is_cut = false;  // There were more before these.
  };

  void add_short(const Span& call) {
    if (calls_.size() > TraceSettings::kMostInnerCalls) calls_.pop_front();
    calls_.push_back(call);
  }

  // Gives the short calls to keep with it: none if it has another slow call in it.
  Inner add_slow(const Span& call);

 private:
  std::deque<Span> calls_;  // One more than can be kept, to tell whether that was all.
  nanoseconds latest_slow_start_ = nanoseconds::min();
};

// Holds a trace to its size, and accounts for what is missing from it. A full trace keeps its
// first calls, and a flight recorder its last.
class TraceLimit {
 public:
  explicit TraceLimit(TraceSettings settings) : settings_(settings) {}

  void add(ChunkedList<Span>& trace, const Span& call) {
    if (trace.size() < settings_.most_calls || make_space(trace, call)) trace.push_back(call);
  }
  void add(ChunkedList<Span>& trace, const RecentCalls::Inner& inner);

  // The length from which every call is in the trace, if there is one.
  std::optional<nanoseconds> complete_from() const;
  void describe(std::vector<std::string>& notes) const;

 private:
  bool make_space(ChunkedList<Span>& trace, const Span& call);

  TraceSettings settings_;
  uint64_t dropped_ = 0;
  nanoseconds boundary_{};  // The end of the first call that was dropped, or of the last.
  uint64_t cut_calls_ = 0;
};

}  // namespace sprof
