#pragma once

#include <chrono>
#include <cstdint>

#include "os/event_loop.hpp"

namespace sprof {

// The time-stamp counter and a system clock at one moment.
struct ClockPair {
  static ClockPair read(clockid_t clock);

  uint64_t cycles = 0;
  nanoseconds time{};
};

// Turns readings of the time-stamp counter into CLOCK_MONOTONIC, along the line through the last
// two pairs that it took. NTP changes that clock's rate, so no one line would hold for long:
// readings must be converted soon, and in order. In return no error builds up, however long the
// recording.
class CycleClock {
 public:
  explicit CycleClock(ClockPair first) : anchor_(first) {}

  // Before converting readings up to `cycles`: whether follow() must be called first.
  bool is_stale_at(uint64_t cycles) const { return cycles - anchor_.cycles >= valid_cycles_; }
  void follow(ClockPair latest);

  nanoseconds duration_of(int64_t cycles) const {
    return nanoseconds(static_cast<int64_t>(static_cast<double>(cycles) * period_));
  }
  Instant time_of(uint64_t cycles) const {
    return Instant(anchor_.time + duration_of(static_cast<int64_t>(cycles - anchor_.cycles)));
  }

 private:
  ClockPair anchor_;
  double period_ = 0;  // Of a cycle, in nanoseconds.
  uint64_t valid_cycles_ = 0;
};

}  // namespace sprof
