#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// GLOB[@MODULE], as --calls and --time take it.
struct FunctionPattern {
  static FunctionPattern parse(const std::string& text, bool is_timed);  // Or a UsageError.

  bool applies_to(const Binary& binary) const;
  bool names_function_of(Binary& binary) const;  // Whatever its module.
  bool selects_any_in(Binary& binary) const;
  std::string option() const;  // As the user might have typed it.

  std::string text;
  std::string function;
  std::string module;  // Empty for the executable.
  bool is_timed = false;
};

struct SelectedFunction {
  ElfAddress entry;
  ElfAddress credited;  // The original of a clone, or the ifunc that picks this code.
  bool is_timed = false;
  Result<> can_be_probed;
};

// Sorted by entry, each once. Sets `has_matched[i]` if patterns[i] matches anything.
std::vector<SelectedFunction> select_functions(Binary& binary,
                                               const std::vector<FunctionPattern>& patterns,
                                               std::vector<bool>& has_matched);

}  // namespace sprof
