#pragma once

#include <string>
#include <vector>

#include "cmd/command.hpp"
#include "cmd/coverage_options.hpp"
#include "record/instrument.hpp"

namespace sprof {

// The recording options that plant probes.
class ProbeOptions {
 public:
  std::vector<Option> options();

  // Empty when no probe was asked for. Wrong options are a UsageError.
  InstrumentFactory factory() const;

 private:
  std::vector<std::string> counted_;
  std::vector<std::string> timed_;
  std::string style_ = "auto";
  CoverageOptions coverage_;
};

}  // namespace sprof
