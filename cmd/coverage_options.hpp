#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cmd/command.hpp"
#include "coverage/coverage_instrument.hpp"

namespace sprof {

// The recording options of line coverage.
class CoverageOptions {
 public:
  std::vector<Option> options();

  // Nothing when no coverage was asked for. Makes the directory; wrong options are a UsageError.
  std::optional<CoverageRequest> request() const;

 private:
  std::string directory_;
  std::string version_;
  CoverageRequest request_;
};

}  // namespace sprof
