#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "profile/measure.hpp"

namespace sprof {

// A histogram of durations with 64 buckets to each power of two, so that a quantile is within 0.8%.
// The least and the most are exact.
class Distribution {
 public:
  static constexpr unsigned kMantissaBits = 6;
  static constexpr uint32_t kBucketCount = (64 - kMantissaBits) << kMantissaBits;

  void add(nanoseconds duration) {
    duration = std::max(duration, nanoseconds(0));
    add_to_bucket(bucket_of(duration), 1);
    include(duration);
  }
  Distribution& operator+=(const Distribution& other);

  uint64_t count() const { return count_; }
  bool empty() const { return count_ == 0; }
  nanoseconds min() const { return empty() ? nanoseconds(0) : min_; }
  nanoseconds max() const { return max_; }
  // The least duration that at least this fraction of all do not exceed.
  nanoseconds quantile(double fraction) const;

  // For files: the counts of consecutive buckets, and the way back.
  uint32_t first_bucket() const { return first_; }
  const std::vector<uint64_t>& buckets() const { return buckets_; }
  void add_to_bucket(uint32_t bucket, uint64_t count) {
    if (bucket - first_ >= buckets_.size()) extend_to(bucket);
    buckets_[bucket - first_] += count;
    count_ += count;
  }
  void include(nanoseconds extreme) {
    min_ = std::min(min_, extreme);
    max_ = std::max(max_, extreme);
  }

 private:
  static uint32_t bucket_of(nanoseconds duration) {
    const auto value = static_cast<uint64_t>(duration.count());
    const auto shift = static_cast<uint32_t>(std::bit_width(value >> (kMantissaBits + 1)));
    return (shift << kMantissaBits) + static_cast<uint32_t>(value >> shift);
  }
  static nanoseconds middle_of(uint32_t bucket);
  void extend_to(uint32_t bucket);

  std::vector<uint64_t> buckets_;
  uint32_t first_ = 0;
  uint64_t count_ = 0;
  nanoseconds min_ = nanoseconds::max();
  nanoseconds max_{};
};

}  // namespace sprof
