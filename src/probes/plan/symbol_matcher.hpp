#pragma once

#include <string>
#include <vector>

#include "symbols/binary.hpp"

namespace sprof {

// Matches one glob against the functions of one module: as linked, demangled, and as written.
// Debug data is slow to read, so it is asked only about the symbols that might match.
class SymbolMatcher {
 public:
  SymbolMatcher(std::string glob, Binary& binary);

  bool matches(const FunctionSymbol& symbol) const;

 private:
  bool needs_debug_data(const FunctionSymbol& symbol, const std::string& readable) const;

  std::string glob_;
  Binary& binary_;
  bool has_fortran_;
  std::vector<std::string> words_;  // What a Rust symbol must hold for its source name to match.
};

}  // namespace sprof
