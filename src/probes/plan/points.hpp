#pragma once

#include <string>
#include <vector>

#include "base/address.hpp"
#include "symbols/binary.hpp"

// Probes at arbitrary instructions, as coverage needs them.
namespace sprof {

struct PointRequest {
  // Without counts a point is a breakpoint that removes itself, and its result is 0 or 1.
  bool with_counts = false;

  // In any order; repeats are allowed.
  std::vector<ElfAddress> instructions;
  std::vector<ElfAddress> entries;  // Starts of functions. A loop back to one is not counted.
};

struct BranchCount {
  ElfAddress address;
  uint64_t taken = 0;
  uint64_t not_taken = 0;
};

struct RefusedPoint {
  ElfAddress address;
  std::string reason;
};

// Summed over every thread and process, less what happened while paused or before a clear.
struct PointResults {
  std::vector<uint64_t> instructions;  // Parallel to the request; 0 where refused.
  std::vector<uint64_t> entries;

  // With counts: the conditional branches of every function that has a point, sorted.
  std::vector<BranchCount> branches;

  std::vector<RefusedPoint> refused;  // Sorted; each address once.
};

class PointSource {
 public:
  virtual ~PointSource() = default;

  // Asked once per module, when the first process maps it.
  virtual PointRequest points_in(ModuleId module, Binary& binary) = 0;
};

}  // namespace sprof
