#pragma once

#include <vector>

#include "coverage/coverage_blocks.hpp"
#include "probes/plan/points.hpp"
#include "profile/coverage/coverage.hpp"

namespace sprof {

// What one unit's counts say about one file.
struct MeasuredSource {
  SourceCoverage coverage;

  // These have code that could not be measured, so a zero does not mean that they never ran.
  std::vector<uint32_t> unreliable_lines;
  std::vector<FunctionKey> unreliable_functions;

  void mark_unreliable(uint32_t line);
  void mark_unreliable(const FunctionKey& function, uint32_t end_line);
};

// Which instructions of one module to watch, and what their counts say about its source.
class CoveragePlan {
 public:
  CoveragePlan(Binary& binary, LineTable table, bool with_counts);

  const PointRequest& request() const { return request_; }
  const LineTable& table() const { return table_; }

  // Whether any process took the probes. If none did, everything is unreliable.
  bool was_probed(const PointResults& results) const;

  std::vector<MeasuredSource> interpret(const PointResults& results) const;  // For each file.

  std::string describe(ElfAddress point) const;  // " (FILE:LINE)", or nothing.

 private:
  using Routine = std::vector<CodeBlock>;

  size_t add_point(ElfAddress address);
  void add_line_point(const LineTable::Statement& statement);
  void plan_routine(CodeBlocks routine);
  void add_routine(const Routine& routine, const PointResults& results,
                   std::vector<MeasuredSource>& sources) const;
  FlowGraph flow_of(const Routine& routine, const PointResults& results) const;

  LineTable table_;
  PointRequest request_;
  std::vector<Routine> routines_;                               // With counts.
  std::vector<std::pair<SourcePosition, size_t>> line_points_;  // Without, and for odd code.
  std::vector<size_t> function_points_;  // Into the entries; if inlined, into the instructions.
};

}  // namespace sprof
