#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "profile/names.hpp"

namespace sprof {

struct LineCoverage {
  uint64_t count = 0;
  std::vector<uint64_t> branches;  // One count for each way out of each of the line's branches.

  bool operator==(const LineCoverage&) const = default;
};

// One line can start many functions: the instances of a template, or those that a macro defines.
struct FunctionKey {
  uint32_t line = 0;
  std::string name;  // As linked.

  auto operator<=>(const FunctionKey&) const = default;
};

struct FunctionCoverage {
  uint32_t end_line = 0;
  uint64_t calls = 0;
  uint32_t program = 0;  // Hashes of the path of the module that first had it,
  uint32_t build = 0;    // and of that module's contents.

  bool operator==(const FunctionCoverage&) const = default;
};

struct SourceCoverage {
  using Functions = std::map<FunctionKey, FunctionCoverage>;
  struct FunctionRange {
    Functions::const_iterator first, last;

    auto begin() const { return first; }
    auto end() const { return last; }
    bool empty() const { return first == last; }
    bool is_single() const { return !empty() && std::next(first) == last; }
  };

  Functions functions;
  std::map<uint32_t, LineCoverage> lines;
  uint32_t runs = 0;
  uint32_t stamp = 0;   // Stands for the source text and the compiler's options; zero if unknown.
  uint64_t digest = 0;  // The compiler's own hash of the text, if it gave one. No file keeps it.

  void add(const SourceCoverage& other);
  void add_function(const FunctionKey& key, const FunctionCoverage& function);
  void add_line(uint32_t number, const LineCoverage& line);
  void subtract(const SourceCoverage& other);  // Never below zero.

  FunctionRange functions_on(uint32_t line) const;

  // For each function's first line, its lines. Each belongs to the innermost function around it, or
  // else to the one before. Without any function, all are under line zero.
  std::map<uint32_t, std::vector<uint32_t>> lines_by_function() const;

  bool operator==(const SourceCoverage&) const = default;
};

using Coverage = std::map<std::string, SourceCoverage>;  // By the source's path.

// What a reader must know about the coverage of one build of one module.
struct ModuleCaveats {
  uint32_t build = 0;
  std::set<std::string> lines;

  bool operator==(const ModuleCaveats&) const = default;
};

using CoverageCaveats = std::map<uint32_t, ModuleCaveats>;  // By the hash of the module's path.

struct CoverageTotals {
  struct Share {
    size_t hit = 0;
    size_t all = 0;

    void add(uint64_t count) {
      hit += count > 0 ? 1 : 0;
      ++all;
    }
  };

  void add(const LineCoverage& line);
  void add(const SourceCoverage& source);

  Share lines;
  Share functions;
  Share branches;
};

}  // namespace sprof
