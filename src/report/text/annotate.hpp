#pragma once

#include <functional>
#include <string>
#include <vector>

#include "report/source.hpp"
#include "report/text/text_view.hpp"

namespace sprof {

struct Listing {
  struct Instruction {
    ElfRange range;
    std::string text;
  };

  std::vector<Instruction> instructions;  // By address.
  std::string problem;                    // Why there are none.
};

// Disassembles every function, or part of one, that holds any of the addresses.
using Disassembler = std::function<Listing(ModuleId, const std::vector<ElfAddress>&)>;

struct Annotation {
  std::vector<std::string> globs;
  bool always_disassemble = false;  // Otherwise only where there is no source.
  SourceFiles& sources;
  Disassembler disassemble;
};

// The source and the instructions of the matching functions. No match is an Error.
std::string annotated_view(const TextView& view, const Annotation& annotation);

}  // namespace sprof
