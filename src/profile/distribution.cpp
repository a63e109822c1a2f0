#include "profile/distribution.hpp"

#include <cmath>

namespace sprof {

nanoseconds Distribution::middle_of(uint32_t bucket) {
  const uint32_t shift = std::max(bucket >> kMantissaBits, 1U) - 1;
  const uint64_t start = uint64_t{bucket - (shift << kMantissaBits)} << shift;
  return nanoseconds(start + (uint64_t{1} << shift) / 2);
}

void Distribution::extend_to(uint32_t bucket) {
  if (buckets_.empty()) first_ = bucket;
  if (bucket < first_) {
    buckets_.insert(buckets_.begin(), first_ - bucket, 0);
    first_ = bucket;
  } else {
    buckets_.resize(bucket - first_ + 1);
  }
}

Distribution& Distribution::operator+=(const Distribution& other) {
  if (other.empty()) return *this;
  for (uint32_t index = 0; index < other.buckets_.size(); ++index) {
    add_to_bucket(other.first_ + index, other.buckets_[index]);
  }
  include(other.min_);
  include(other.max_);
  return *this;
}

nanoseconds Distribution::quantile(double fraction) const {
  // 0.99 * 100 comes out a hair above 99.
  const double rank = std::ceil(fraction * static_cast<double>(count_) * (1 - 1e-12));
  if (rank <= 1) return min();
  if (rank >= static_cast<double>(count_)) return max_;
  uint64_t seen = 0;
  for (uint32_t index = 0; index < buckets_.size(); ++index) {
    seen += buckets_[index];
    if (static_cast<double>(seen) >= rank) return std::clamp(middle_of(first_ + index), min_, max_);
  }
  return max_;
}

}  // namespace sprof
