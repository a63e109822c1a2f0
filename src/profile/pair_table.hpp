#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace sprof {

// Numbers distinct pairs of ids from zero, in the order they are first seen. Stacks, trees and
// edges are all such pairs, millions of them, so the table is flat: 16 to 24 bytes a pair.
class PairTable {
 public:
  struct Pair {
    uint32_t first;
    uint32_t second;
    bool operator==(const Pair&) const = default;
  };

  uint32_t intern(uint32_t first, uint32_t second) {
    if (pairs_.size() * 2 >= slots_.size()) grow();
    uint32_t& slot = slot_of({first, second});
    if (slot == kFree) {
      slot = static_cast<uint32_t>(pairs_.size());
      pairs_.push_back({first, second});
    }
    return slot;
  }

  const Pair& operator[](uint32_t id) const { return pairs_[id]; }
  uint32_t size() const { return static_cast<uint32_t>(pairs_.size()); }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;

  uint32_t& slot_of(Pair pair) {
    uint64_t hash = (uint64_t{pair.first} << 32 | pair.second) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    for (size_t index = hash >> 32;; ++index) {
      uint32_t& slot = slots_[index & (slots_.size() - 1)];
      if (slot == kFree || pairs_[slot] == pair) return slot;
    }
  }

  void grow() {
    slots_.assign(std::max<size_t>(16, slots_.size() * 2), kFree);
    for (uint32_t id = 0; id < size(); ++id) slot_of(pairs_[id]) = id;
  }

  std::vector<Pair> pairs_;
  std::vector<uint32_t> slots_;
};

}  // namespace sprof
