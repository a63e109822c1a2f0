#pragma once

#include <memory>
#include <string>
#include <vector>

#include "record/instrument.hpp"

namespace sprof {

class ProbeEngine;

// Counts every basic block, and adds to the profile how often each instruction ran and where
// branches and indirect calls went. `libraries` are globs on the system's libraries to count too.
std::unique_ptr<Instrument> make_block_instrument(const InstrumentContext& context,
                                                  std::vector<std::string> libraries,
                                                  std::shared_ptr<ProbeEngine> engine);

}  // namespace sprof
