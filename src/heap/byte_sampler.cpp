#include "heap/byte_sampler.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sprof {
namespace {

// docs/heap.md states these two. A sample stops its thread three times, for 0.1 to 0.4 ms in all.
constexpr double kSamplesInABurst = 2000;
constexpr double kSamplesPerSecond = 120;

constexpr double kSamplesPerWidening = 24;
constexpr uint64_t kSamplesOfEveryClass = 200;  // Before its interval can widen.
constexpr double kFadingSeconds = 0.5;
constexpr uint64_t kWidestInterval = uint64_t{1} << 50;

}  // namespace

ByteSampler::ByteSampler(std::optional<uint64_t> fixed_interval, uint64_t seed)
    : base_(fixed_interval.value_or(kDefaultInterval)),
      may_widen_(!fixed_interval),
      random_(seed),
      allowance_(kSamplesInABurst) {
  intervals_.fill(base_);
  widest_ = intervals_;
}

// A stub counts one byte more than the size, and traps when it reaches the countdown.
double ByteSampler::chance(uint64_t size, uint64_t interval) const {
  return is_exact() ? 1 : -std::expm1(-(double(size) + 1) / double(interval));
}

HeapTables::Countdowns ByteSampler::draw_countdowns() {
  constexpr double kLongest = 0x1p63;
  HeapTables::Countdowns countdowns{};
  for (size_t size_class = 0; size_class < countdowns.size(); ++size_class) {
    const double gap = -std::log1p(-uniform()) * double(intervals_[size_class]);
    countdowns[size_class] = static_cast<uint64_t>(std::min(gap, kLongest)) + 1;
  }
  return countdowns;
}

SampleOdds ByteSampler::take(uint64_t size, const Intervals& drawn_with) {
  const size_t size_class = HeapTables::size_class_of(size);
  const SampleOdds odds{chance(size, drawn_with[size_class]), chance(size, base_), uniform()};
  widest_[size_class] = std::max(widest_[size_class], drawn_with[size_class]);
  if (may_widen_) charge(size_class);
  return odds;
}

std::optional<SampleOdds> ByteSampler::maybe_take(uint64_t size) {
  if (uniform() >= chance(size, intervals_[HeapTables::size_class_of(size)])) return std::nullopt;
  return take(size, intervals_);
}

void ByteSampler::charge(size_t size_class) {
  ++taken_[size_class];
  recent_[size_class] += 1;
  allowance_ -= 1;
  if (allowance_ >= 0) return;
  const auto busiest = static_cast<size_t>(std::ranges::max_element(recent_) - recent_.begin());
  allowance_ = kSamplesPerWidening;
  if (taken_[busiest] < kSamplesOfEveryClass) return;
  intervals_[busiest] = std::min(2 * intervals_[busiest], kWidestInterval);
  widest_[busiest] = std::max(widest_[busiest], intervals_[busiest]);
  // What follows decides which class widens next, and none is about to narrow.
  const double total = std::accumulate(recent_.begin(), recent_.end(), 0.0);
  for (double& count : recent_) count *= std::min(1.0, kSamplesPerSecond * kFadingSeconds / total);
  recent_[busiest] /= 2;
}

bool ByteSampler::let_time_pass(std::chrono::duration<double> elapsed) {
  for (double& count : recent_) count *= std::exp(-elapsed.count() / kFadingSeconds);
  const double full = kSamplesPerSecond * kFadingSeconds;
  const bool is_quiet = std::accumulate(recent_.begin(), recent_.end(), 0.0) < full / 3;
  bool has_narrowed = false;
  for (size_t size_class = 0; size_class < intervals_.size(); ++size_class) {
    if (intervals_[size_class] == base_ || (!is_quiet && recent_[size_class] > full / 16)) continue;
    intervals_[size_class] /= 2;
    recent_[size_class] *= 1.25;  // Or it would narrow again before the effect could show.
    has_narrowed = true;
  }
  // No new burst is saved up while samples are being held back.
  const bool is_widened = std::ranges::max(intervals_) > base_;
  allowance_ = std::min(allowance_ + kSamplesPerSecond * elapsed.count(),
                        is_widened ? full : kSamplesInABurst);
  return has_narrowed;
}

}  // namespace sprof
