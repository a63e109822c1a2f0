#pragma once

#include <map>
#include <string>

#include "feedback/feedback.hpp"

namespace sprof {

enum class Compiler { Clang, Gcc };

// The counts of one function by source position, as both compilers read them.
struct SourceCounts {
  struct Position {
    uint32_t line_offset = 0;
    uint32_t discriminator = 0;

    auto operator<=>(const Position&) const = default;
  };
  struct Line {
    uint64_t count = 0;
    std::map<std::string, uint64_t> callees;
  };

  uint64_t total() const;  // With all that is inlined.
  SourceCounts& operator+=(const SourceCounts& other);

  uint64_t entries = 0;
  std::map<Position, Line> lines;
  std::map<std::pair<Position, std::string>, SourceCounts> inlined;
};

// By function, of the chosen module and the user's other ones: one build may compile them all.
std::map<std::string, SourceCounts> source_counts(const FeedbackInput& input, Compiler compiler,
                                                  std::vector<std::string>& notes);

}  // namespace sprof
