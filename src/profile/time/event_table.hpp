#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "profile/sample.hpp"
#include "profile/time/chunked_list.hpp"

namespace sprof {

// Counted from the start of the recording.
struct TimeRange {
  nanoseconds start{};
  nanoseconds end{};

  nanoseconds length() const { return end - start; }
};

// One sample, or one wait, with its time.
struct Event {
  nanoseconds time{};            // The moment of a sample, or the start of a wait.
  int64_t amount = 0;            // CPU time, the length of the wait, or bytes and the like.
  SampleId sample = 0;           // The row that it was added to: its thread, stack and state.
  MeasureId measure = kCpuTime;  // kWallTime for a wait. CPU time is wall time too.

  bool is_wait() const { return measure == kWallTime; }
  TimeRange extent() const;  // CPU time was used before its sample. Other measures take no time.
};

// The events of a profile, within a limit on their number. At the limit the resolution is halved:
// from then on, each interval has one event for each thread, state and measure. That event has the
// amount of all that it replaces, and the stack of one of them, drawn by weight. So a thread's
// amounts still add up exactly, and a stack's do on average.
class EventTable {
 public:
  static constexpr size_t kDefaultLimit = 4'000'000;  // sprof-files(5) states it.

  EventTable() = default;
  explicit EventTable(size_t limit) : limit_(limit) {}

  // Takes a bounded time: halving is spread over the calls that follow.
  void add(const Event& event, std::span<const Sample> samples);

  // Zero while every event is kept.
  nanoseconds resolution() const { return std::max(resolution_, inherited_resolution_); }
  void inherit_resolution(nanoseconds resolution);  // Of a table that events are taken from.

  // The same resolution and limit, and no events.
  EventTable blank_copy() const;

  size_t size() const;
  bool empty() const { return size() == 0; }
  PartsIterator<Event> begin() const;  // Only roughly in order of time.
  std::default_sentinel_t end() const { return {}; }
  std::vector<Event> sorted() const;

 private:
  // Merges a stream of events.
  struct Thinner {
    ChunkedList<Event> closed;
    std::vector<Event> open;  // The latest of each thread, state and measure.
    PairTable open_index;
    uint32_t random_state = 1;

    void add(const Event& event, const Sample& sample, nanoseconds resolution);
    ChunkedList<Event> finish();
  };

  void start_halving();
  void continue_halving(std::span<const Sample> samples);

  size_t limit_ = kDefaultLimit;
  nanoseconds resolution_{};
  nanoseconds inherited_resolution_{};
  size_t added_ = 0;
  size_t lanes_ = 0;  // Distinct threads, states and measures, as of the last halving.

  // Oldest first. The first two are empty unless a halving is under way.
  Thinner halved_;
  ChunkedList<Event> to_halve_;
  Thinner recent_;
};

}  // namespace sprof
