#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <random>

#include "arch/x86/allocator_call.hpp"

namespace sprof {

// The chance that an allocation had of being sampled. It stands for the inverse of that many.
struct SampleOdds {
  double actual = 1;
  double unwidened = 1;  // What it would have been at the interval that we began with.
  double dither = 0;     // In [0, 1): rounds a count of blocks up as often as is fair.

  bool is_widened() const { return actual < unwidened; }
};

// Chooses which allocations are sampled: the gaps between samples, in bytes, are drawn from an
// exponential distribution. That has no memory, so a countdown can be drawn anew at any moment that
// does not depend on its value, with any mean, and the estimates stay unbiased.
//
// Unless the interval was given, it widens while samples come too fast, and narrows again. Each
// class of sizes has its own, so that a loop over large buffers does not hide a small leak.
class ByteSampler {
 public:
  static constexpr uint64_t kDefaultInterval = 512 << 10;
  using Intervals = std::array<uint64_t, HeapTables::kSizeClasses>;

  ByteSampler(std::optional<uint64_t> fixed_interval, uint64_t seed);

  bool is_exact() const { return base_ == 1; }
  uint64_t base_interval() const { return base_; }
  const Intervals& intervals() const { return intervals_; }
  const Intervals& widest_intervals() const { return widest_; }
  void forget_widening() { widest_ = intervals_; }

  HeapTables::Countdowns draw_countdowns();

  // For an allocation that ran out a countdown, which was drawn with the given intervals.
  SampleOdds take(uint64_t size, const Intervals& drawn_with);
  // For one that met no countdown.
  std::optional<SampleOdds> maybe_take(uint64_t size);

  // Gives whether an interval has narrowed.
  bool let_time_pass(std::chrono::duration<double> elapsed);

 private:
  double chance(uint64_t size, uint64_t interval) const;
  double uniform() { return std::uniform_real_distribution<>()(random_); }
  void charge(size_t size_class);

  uint64_t base_;
  bool may_widen_;
  std::mt19937_64 random_;
  Intervals intervals_{};
  Intervals widest_{};
  std::array<uint64_t, HeapTables::kSizeClasses> taken_{};
  double allowance_;                                       // Samples, before the next widening.
  std::array<double, HeapTables::kSizeClasses> recent_{};  // Samples, fading with time.
};

}  // namespace sprof
