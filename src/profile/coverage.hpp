#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace sprof {

struct LineCoverage {
  uint64_t count = 0;
  std::vector<uint64_t> branches;  // One count for each way out of each of the line's branches.

  bool operator==(const LineCoverage&) const = default;
};

// All functions that start on one line, as the instances of a template do, count as one.
struct FunctionCoverage {
  std::string name;  // As linked.
  uint32_t end_line = 0;
  uint64_t calls = 0;
  uint32_t program = 0;  // Hashes of the path of the module that first had it,
  uint32_t build = 0;    // and of that module's contents.

  bool operator==(const FunctionCoverage&) const = default;
};

struct SourceCoverage {
  std::map<uint32_t, FunctionCoverage> functions;  // By first line.
  std::map<uint32_t, LineCoverage> lines;
  uint32_t runs = 0;
  uint32_t stamp = 0;  // Stands for the source text and the compiler's options; zero if unknown.

  void add(const SourceCoverage& other);
  void add_function(uint32_t start_line, const FunctionCoverage& function);
  void add_line(uint32_t number, const LineCoverage& line);
  void subtract(const SourceCoverage& other);  // Never below zero.

  // For each function's first line, its lines. Each belongs to the innermost function around it, or
  // else to the one before. Without any function, all are under line zero.
  std::map<uint32_t, std::vector<uint32_t>> lines_by_function() const;

  bool operator==(const SourceCoverage&) const = default;
};

using Coverage = std::map<std::string, SourceCoverage>;  // By the source's path.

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
