#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace sprof {

// Numbers distinct pairs of ids from zero, in the order they are first seen. Stacks, trees and
// edges are all such pairs, millions of them, so the table is flat: 8 to 24 bytes a pair.
class PairTable {
 public:
  struct Pair {
    uint32_t first;
    uint32_t second;
    bool operator==(const Pair&) const = default;
  };

  uint32_t intern(uint32_t first, uint32_t second) {
    if (hashed_ * 2 >= slots_.size()) grow();
    uint32_t& slot = slot_of({first, second});
    if (slot == kFree) {
      slot = size();
      pairs_.push_back({first, second});
      ++hashed_;
    }
    return slot;
  }

  // For a table that is a tree, in place of intern(): `parent` is one of its ids, or UINT32_MAX.
  // The new part of a stack is a run in which each node follows its parent. Finding those by
  // position saves a cache miss for each frame.
  uint32_t intern_child(uint32_t parent, uint32_t key) {
    const uint32_t next = parent + 1;
    if (next == size()) pairs_.push_back({parent, key});
    return pairs_[next] == Pair{parent, key} ? next : intern(parent, key);
  }

  // What intern_child() would give, if the node is there already.
  std::optional<uint32_t> find_child(uint32_t parent, uint32_t key) {
    const uint32_t next = parent + 1;
    if (next < size() && pairs_[next] == Pair{parent, key}) return next;
    const uint32_t id = slots_.empty() ? kFree : slot_of({parent, key});
    return id == kFree ? std::nullopt : std::optional(id);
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
    std::vector<uint32_t> wider(std::max<size_t>(16, slots_.size() * 2), kFree);
    for (const uint32_t id : std::exchange(slots_, std::move(wider))) {
      if (id != kFree) slot_of(pairs_[id]) = id;
    }
  }

  std::vector<Pair> pairs_;
  std::vector<uint32_t> slots_;
  size_t hashed_ = 0;
};

}  // namespace sprof
