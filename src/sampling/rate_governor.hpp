#pragma once

#include <optional>

#include "sampling/clock.hpp"

namespace sprof {

// Lowers the ptrace clock's rate while a stop is dear: when sprof must take its CPU from the
// target, or so many threads stop at once that each waits for the others.
class RateGovernor : public Activity::Listener {
 public:
  explicit RateGovernor(const ClockContext& context);

  void set_recording(bool is_recording) { is_recording_ = is_recording; }
  void clear() { at_full_rate_ = at_low_rate_ = 0; }
  std::optional<LoweredRate> lowered_rate() const;

  void on_poll(WatchedThread& /*thread*/) override {}
  void after_tick() override;

 private:
  ClockContext context_;
  bool is_recording_ = false;
  bool is_lowered_ = false;
  nanoseconds case_for_change_{};
  uint64_t at_full_rate_ = 0;  // Running threads, added up over the ticks.
  uint64_t at_low_rate_ = 0;
};

}  // namespace sprof
