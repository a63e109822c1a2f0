#include "sampling/rate_governor.hpp"

#include <cmath>

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kLowRate = 251;
constexpr nanoseconds kLowPeriod = nanoseconds(1s) / kLowRate;
constexpr size_t kMostThreadsAtFullRate = 8;
constexpr nanoseconds kEvidenceForChange = 100ms;

}  // namespace

RateGovernor::RateGovernor(const ClockContext& context) : context_(context) {
  context_.activity.add_listener(*this, ObserverRank::StopSamples);
}

void RateGovernor::after_tick() {
  Activity& activity = context_.activity;
  const size_t running = activity.running_count();
  if (is_recording_) (is_lowered_ ? at_low_rate_ : at_full_rate_) += running;

  const bool is_dear = !activity.leaves_a_cpu_free() || running > kMostThreadsAtFullRate;
  const nanoseconds period = is_lowered_ ? kLowPeriod : context_.period;
  case_for_change_ = std::max(case_for_change_ + (is_dear != is_lowered_ ? period : -period), 0ns);
  if (case_for_change_ < kEvidenceForChange) return;
  case_for_change_ = {};
  is_lowered_ = is_dear;
  activity.set_sampling_period(is_lowered_ ? kLowPeriod : context_.period);
}

std::optional<LoweredRate> RateGovernor::lowered_rate() const {
  if (at_low_rate_ == 0) return std::nullopt;
  using Seconds = std::chrono::duration<double>;
  const Seconds low = static_cast<double>(at_low_rate_) * Seconds(kLowPeriod);
  const Seconds all = low + static_cast<double>(at_full_rate_) * Seconds(context_.period);
  const double mean = static_cast<double>(at_low_rate_ + at_full_rate_) / all.count();
  return LoweredRate{kLowRate, low / all, static_cast<unsigned>(std::lround(mean))};
}

}  // namespace sprof
