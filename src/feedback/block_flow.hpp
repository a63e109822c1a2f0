#pragma once

#include <map>
#include <vector>

#include "feedback/executed_code.hpp"

namespace sprof {

// The blocks of one function, and how often control went straight from one to another.
class BlockFlow {
 public:
  using BlockId = uint32_t;  // Greater along every edge that closes no loop.

  BlockFlow(const ExecutedCode& code, const ExecutedCode::Body& body);

  BlockId block_of(size_t step) const { return block_of_step_[step]; }

  // How often a piece of source ran, given its count in each block that has some of it. Copies on
  // different paths add up, and parts on one path do not.
  uint64_t passes_through(const std::map<BlockId, uint64_t>& counts) const;

 private:
  struct Edge {
    BlockId from;
    double share;  // Of the runs of the block that it leads to.
  };

  std::vector<BlockId> block_of_step_;
  std::vector<std::vector<Edge>> forward_edges_into_;
};

}  // namespace sprof
