#pragma once

#include <vector>

#include "cmd/command.hpp"
#include "record/instrument.hpp"

namespace sprof {

// The recording options that plant probes.
class ProbeOptions {
 public:
  std::vector<Option> options() { return {}; }

  // Empty when no probe was asked for. Wrong options are a UsageError.
  InstrumentFactory factory() const { return {}; }
};

}  // namespace sprof
