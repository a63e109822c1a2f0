#pragma once

#include <array>

#include "profile/distribution.hpp"

namespace sprof {

// One of the figures by which reports sum up the lengths of a function's calls.
struct Percentile {
  const char* key;  // In JSON.
  double fraction;

  nanoseconds of(const Distribution& durations) const {
    if (fraction <= 0) return durations.min();
    return fraction >= 1 ? durations.max() : durations.quantile(fraction);
  }
};

constexpr std::array<Percentile, 5> kPercentiles = {{{"timed_min_seconds", 0},
                                                     {"timed_p50_seconds", 0.5},
                                                     {"timed_p90_seconds", 0.9},
                                                     {"timed_p99_seconds", 0.99},
                                                     {"timed_max_seconds", 1}}};

}  // namespace sprof
