#include "unwind/code_map.hpp"

#include <algorithm>
#include <atomic>

namespace sprof {

void CodeMap::add(CodeMapping mapping) {
  static std::atomic<uint64_t> last_version;
  const RuntimeRange range = mapping.range;
  if (range.start >= range.end) return;
  version_ = ++last_version;

  const auto first = std::partition_point(mappings_.begin(), mappings_.end(), [&](const auto& m) {
    return m.range.end <= range.start;
  });
  const auto last = std::partition_point(first, mappings_.end(),
                                         [&](const auto& m) { return m.range.start < range.end; });
  std::vector<CodeMapping> pieces;
  if (first != last && first->range.start < range.start) {
    pieces.emplace_back(*first).range.end = range.start;
  }
  pieces.push_back(std::move(mapping));
  if (first != last && std::prev(last)->range.end > range.end) {
    pieces.emplace_back(*std::prev(last)).range.start = range.end;
  }
  mappings_.insert(mappings_.erase(first, last), pieces.begin(), pieces.end());
}

const CodeMapping* CodeMap::find(RuntimeAddress address) const {
  const auto found = std::partition_point(mappings_.begin(), mappings_.end(),
                                          [&](const auto& m) { return m.range.end <= address; });
  return found != mappings_.end() && found->range.contains(address) ? &*found : nullptr;
}

}  // namespace sprof
