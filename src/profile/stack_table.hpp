#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

namespace sprof {

using LocationId = uint32_t;
using StackId = uint32_t;
constexpr StackId kEmptyStack = UINT32_MAX;

// Stacks, each stored once as its caller's stack plus one location.
// A stack's id is greater than its caller's.
class StackTable {
 public:
  StackId push(StackId caller, LocationId leaf) {
    const auto [entry, is_new] =
        ids_.try_emplace(uint64_t{caller} << 32 | leaf, static_cast<StackId>(nodes_.size()));
    if (is_new) nodes_.push_back({caller, leaf});
    return entry->second;
  }

  StackId caller(StackId stack) const { return nodes_[stack].caller; }
  LocationId leaf(StackId stack) const { return nodes_[stack].leaf; }
  size_t size() const { return nodes_.size(); }

 private:
  struct Node {
    StackId caller;
    LocationId leaf;
  };
  std::vector<Node> nodes_;
  std::unordered_map<uint64_t, StackId> ids_;
};

}  // namespace sprof
