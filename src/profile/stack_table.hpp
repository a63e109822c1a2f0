#pragma once

#include <cstddef>
#include <cstdint>

#include "profile/pair_table.hpp"

namespace sprof {

using LocationId = uint32_t;
using StackId = uint32_t;
constexpr StackId kEmptyStack = UINT32_MAX;

// Stacks, each stored once as its caller's stack plus one location.
// A stack's id is greater than its caller's.
class StackTable {
 public:
  StackId push(StackId caller, LocationId leaf) { return nodes_.intern_child(caller, leaf); }
  std::optional<StackId> find(StackId caller, LocationId leaf) {
    return nodes_.find_child(caller, leaf);
  }

  StackId caller(StackId stack) const { return nodes_[stack].first; }
  LocationId leaf(StackId stack) const { return nodes_[stack].second; }
  size_t size() const { return nodes_.size(); }

 private:
  PairTable nodes_;
};

}  // namespace sprof
