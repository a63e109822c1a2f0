#pragma once

#include <set>
#include <string>
#include <vector>

#include "coverage/coverage_plan.hpp"

namespace sprof {

// One module of a recording, with what identifies its build and its sources in the files.
class CoveredModule {
 public:
  CoveredModule(ModuleId id, Binary& binary, LineTable table, bool with_counts);

  ModuleId id() const { return id_; }
  const CoveragePlan& plan() const { return plan_; }
  uint32_t program() const { return program_; }
  uint32_t build() const { return build_; }

  // Each with its path. Those whose path is absolute come first, so that theirs is the one shown.
  std::vector<std::pair<std::string, MeasuredSource>> sources(const PointResults& results) const;

  std::vector<std::string> describe_omissions(const PointResults& results) const;

 private:
  ModuleId id_;
  std::string path_;
  CoveragePlan plan_;
  uint32_t program_ = 0;
  uint32_t build_ = 0;
  std::vector<uint32_t> stamps_;  // By file.
};

}  // namespace sprof
