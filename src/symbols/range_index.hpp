#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "base/address.hpp"

namespace sprof {

// Among sorted ranges that do not overlap.
inline const ElfRange* find_range(std::span<const ElfRange> ranges, ElfAddress address) {
  const auto found = std::partition_point(ranges.begin(), ranges.end(),
                                          [&](ElfRange range) { return range.end <= address; });
  return found != ranges.end() && found->contains(address) ? &*found : nullptr;
}

// Values by address range. Add, seal, then find. Of overlapping ranges, the later start wins.
template <typename Value>
class RangeIndex {
 public:
  void add(ElfRange range, Value value) { entries_.push_back({range, range.end, value}); }

  void seal() {
    std::stable_sort(entries_.begin(), entries_.end(), [](const Entry& left, const Entry& right) {
      return left.range.start < right.range.start;
    });
    // The linker keeps one copy of an inline function, the first, but every unit may claim it.
    const auto is_same = [](const Entry& a, const Entry& b) { return a.range == b.range; };
    entries_.erase(std::unique(entries_.begin(), entries_.end(), is_same), entries_.end());
    ElfAddress reach;
    for (Entry& entry : entries_) entry.reach = reach = std::max(reach, entry.range.end);
  }

  const Value* find(ElfAddress address) const {
    auto entry = std::partition_point(entries_.begin(), entries_.end(),
                                      [&](const Entry& e) { return e.range.start <= address; });
    while (entry != entries_.begin() && (--entry)->reach > address) {
      if (entry->range.contains(address)) return &entry->value;
    }
    return nullptr;
  }

 private:
  struct Entry {
    ElfRange range;
    ElfAddress reach;  // The highest end so far.
    Value value;
  };
  std::vector<Entry> entries_;
};

}  // namespace sprof
