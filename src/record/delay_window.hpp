#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "os/event_loop.hpp"
#include "profile/sample.hpp"

namespace sprof {

// Places the time for which a thread was kept from running on the samples that it took at about
// that time. Each gets the share of its own CPU time: that of unsampled time stays without a place.
class DelayWindow {
 public:
  // A stack, or kEmptyStack for no place; a length; and about when it ended.
  using Charge = std::function<void(StackId, nanoseconds, Instant)>;

  void add_sample(StackId stack, nanoseconds cpu, Instant time) {
    samples_.push_back({stack, cpu, time});
  }
  void add_running(nanoseconds time) { running_ += time; }
  void add_delay(nanoseconds length, Instant end) {
    delay_ += length;
    latest_delay_end_ = end;
  }

  bool is_full(nanoseconds period) const;
  void close(nanoseconds period, const Charge& charge);  // And opens the next.

 private:
  struct RecentSample {
    StackId stack;
    nanoseconds cpu;
    Instant time;
  };

  std::vector<RecentSample> samples_;
  nanoseconds running_{};
  nanoseconds delay_{};
  Instant latest_delay_end_;
  nanoseconds samples_behind_{};  // CPU time whose samples may yet come.
  nanoseconds carried_{};         // Less than a period, for the next stack.
};

}  // namespace sprof
