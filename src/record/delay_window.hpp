#pragma once

#include <chrono>
#include <functional>
#include <vector>

#include "profile/profile.hpp"

namespace sprof {

// Places the time for which a thread was kept from running on the samples that it took at about
// that time. Each gets the share of its own CPU time: that of unsampled time stays without a place.
class DelayWindow {
 public:
  using Charge = std::function<void(StackId, nanoseconds)>;  // kEmptyStack for no place.

  void add_sample(StackId stack, nanoseconds cpu) { samples_.push_back({stack, cpu}); }
  void add_running(nanoseconds time) { running_ += time; }
  void add_delay(nanoseconds time) { delay_ += time; }

  bool is_full(nanoseconds period) const;
  void close(nanoseconds period, const Charge& charge);  // And opens the next.

 private:
  struct RecentSample {
    StackId stack;
    nanoseconds cpu;
  };

  std::vector<RecentSample> samples_;
  nanoseconds running_{};
  nanoseconds delay_{};
  nanoseconds samples_behind_{};  // CPU time whose samples may yet come.
  nanoseconds carried_{};         // Less than a period, for the next stack.
};

}  // namespace sprof
