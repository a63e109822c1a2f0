#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <vector>

namespace sprof {

struct SourcePosition {
  uint32_t file = 0;
  uint32_t line = 0;

  auto operator<=>(const SourcePosition&) const = default;
};

// The basic blocks of one function, with how often each block and arc ran.
struct FlowGraph {
  struct Arc {
    uint32_t to = 0;
    uint64_t count = 0;
  };
  struct Block {
    uint64_t count = 0;
    std::vector<SourcePosition> lines;
    std::vector<Arc> exits;  // Those that are known.
    bool speaks_for_lines = true;
  };

  std::vector<Block> blocks;
};

// gcov lets a block speak for its highest line only; llvm-cov, for all its lines.
enum class BlockOwner { HighestLine, EveryLine };

// A line's count is how often control entered its blocks from elsewhere, plus the turns of loops
// that lie wholly within them. A line that no block speaks for gets the sum of those it is in.
std::map<SourcePosition, uint64_t> count_lines(const FlowGraph& graph, BlockOwner owner);

}  // namespace sprof
