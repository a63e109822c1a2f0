#pragma once

#include <cstdint>
#include <string>

#include "profile/totals.hpp"

namespace sprof {

// Prints the weights of one profile, all in the same unit so that a column can be scanned.
class WeightFormat {
 public:
  WeightFormat(const Recording& recording, int64_t total);

  std::string amount(int64_t weight) const;  // "1.204s", "310.2ms", "12.5MiB".
  std::string share(int64_t weight) const;   // Of the total: "61.3%".
  double fraction(int64_t weight) const;
  std::string error_remark(const Cost& cost) const;  // Follows an amount; empty if that is exact.

 private:
  int64_t total_;
  double divisor_ = 1;
  int decimals_ = 0;
  std::string suffix_;
};

std::string measure_name(const Recording& recording);  // "CPU time", "wall time", "inuse_space".
// For --sample-type: what the profile has instead, and which option records what was asked for.
std::string why_measure_is_missing(const Recording& recording, std::string_view name);

std::string format_duration(double seconds);  // Three digits: "21.0ns", "1.20s".
std::string format_percent(double fraction);  // Never rounds to 100% what is not whole.
std::string format_count(uint64_t count, const char* noun);  // "1 sample", "12,345 samples".

inline double to_seconds(int64_t nanosecond_count) {
  return static_cast<double>(nanosecond_count) / 1e9;
}

}  // namespace sprof
