#include "record/delay_window.hpp"

#include <algorithm>
#include <utility>

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds kShortestWindow = 16ms;  // Of CPU time.
constexpr int kPeriodsPerWindow = 4;
constexpr size_t kMostSamplesPerWindow = 4096;

// Samples come late from a ring, and the scheduler's figure is up to a tick old.
constexpr nanoseconds kLongestSampleLag = 8ms;

}  // namespace

bool DelayWindow::is_full(nanoseconds period) const {
  return running_ >= std::max(kShortestWindow, kPeriodsPerWindow * period) ||
         samples_.size() >= kMostSamplesPerWindow;
}

void DelayWindow::close(nanoseconds period, const Charge& charge) {
  nanoseconds sampled{};
  for (const RecentSample& sample : samples_) sampled += sample.cpu;
  const nanoseconds lag = kLongestSampleLag + period;
  const nanoseconds behind = samples_behind_ + std::exchange(running_, {}) - sampled;
  samples_behind_ = std::clamp(behind, -lag, lag);
  const std::chrono::duration<double> whole = sampled + std::max(0ns, behind - lag);

  // Whole periods only, or every stack would get a row for the microseconds that it lost.
  nanoseconds unplaced = delay_;
  for (const RecentSample& sample : samples_) {
    const auto share = std::chrono::duration_cast<nanoseconds>(delay_ * (sample.cpu / whole));
    unplaced -= share;
    carried_ += share;
    if (carried_ >= period) charge(sample.stack, carried_ / period * period, sample.time);
    carried_ %= period;
  }
  if (unplaced >= 1us) charge(kEmptyStack, unplaced, latest_delay_end_);  // Less is rounding.
  samples_.clear();
  delay_ = {};
}

}  // namespace sprof
