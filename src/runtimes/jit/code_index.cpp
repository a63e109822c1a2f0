#include "runtimes/jit/code_index.hpp"

#include <utility>

namespace sprof {

CodeIndex::CodeIndex(const CodeLog& log, std::vector<RuntimeAddress> sorted_addresses)
    : log_(log), addresses_(std::move(sorted_addresses)), nodes_(2 * addresses_.size()) {
  for (const JitCode& code : log.code()) {
    size_t left = leaf_of(code.range.start);
    for (size_t right = leaf_of(code.range.end); left < right; left /= 2, right /= 2) {
      if (left % 2 == 1) nodes_[left++].push_back(&code);
      if (right % 2 == 1) nodes_[--right].push_back(&code);
    }
  }
}

size_t CodeIndex::leaf_of(RuntimeAddress address) const {
  const auto place = std::ranges::lower_bound(addresses_, address);
  return addresses_.size() + static_cast<size_t>(place - addresses_.begin());
}

// The log is an array in order of time, so pointers into it compare as their times do.
CodeIndex::Tenants CodeIndex::at(RuntimeAddress address, Moment& moment) const {
  Tenants found;
  for (size_t node = leaf_of(address); node > 0; node /= 2) {
    const std::vector<const JitCode*>& all = nodes_[node];
    const auto later = std::ranges::partition_point(
        all, [&](const JitCode* code) { return moment.has_reached(code->time.earliest); });
    for (const JitCode* code :
         std::span(all.begin(), later)
             .last(std::min<size_t>(static_cast<size_t>(later - all.begin()), 2))) {
      if (found.current == nullptr || code > found.current) std::swap(code, found.current);
      if (code != nullptr && (found.previous == nullptr || code > found.previous)) {
        found.previous = code;
      }
    }
    for (const JitCode* code :
         std::span(later, std::min<size_t>(static_cast<size_t>(all.end() - later), 2))) {
      if (found.next == nullptr || code < found.next) std::swap(code, found.next);
      if (code != nullptr && (found.after_next == nullptr || code < found.after_next)) {
        found.after_next = code;
      }
    }
  }
  return found;
}

}  // namespace sprof
