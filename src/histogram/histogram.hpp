#pragma once

#include <string>

#include "base/address.hpp"

namespace sprof {

// A region as the user gave it: START-END[:SCALE][@MODULE].
struct RegionRequest {
  ElfRange range;
  uint32_t scale = 0;       // 16.16.
  std::string module_glob;  // Empty for the executable.
};

RegionRequest parse_region(const std::string& text, unsigned counter_bits);  // Or a UsageError.
uint32_t two_byte_bin_scale(unsigned counter_bits);

class Histogram {
 public:
  explicit Histogram(unsigned counter_bits = 32);

  void add_region(ModuleId module, ElfRange range, uint32_t scale);  // Also between samples.
  void count(ModuleId module, ElfAddress address);  // A miss goes to the overflow bin.
  void clear_counts();
};

}  // namespace sprof
