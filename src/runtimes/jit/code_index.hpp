#pragma once

#include <algorithm>

#include "runtimes/jit/code_log.hpp"

namespace sprof {

// A time that remembers what it was compared with. Whatever was worked out from it then holds for
// the whole of [from, until).
struct Moment {
  Instant time;
  Instant from = Instant::min();
  Instant until = Instant::max();

  bool has_reached(Instant mark) {
    mark <= time ? from = std::max(from, mark) : until = std::min(until, mark);
    return mark <= time;
  }
  bool covers(Instant other) const { return from <= other && other < until; }
};

// Finds what a log has at some given addresses, at any time. It is a segment tree, so the cost does
// not grow with how often an address was used again.
class CodeIndex {
 public:
  struct Tenants {
    const JitCode* previous = nullptr;
    const JitCode* current = nullptr;
    const JitCode* next = nullptr;
    const JitCode* after_next = nullptr;
  };

  CodeIndex(const CodeLog& log, std::vector<RuntimeAddress> sorted_addresses);

  const CodeLog& log() const { return log_; }
  Tenants at(RuntimeAddress address, Moment& moment) const;

 private:
  size_t leaf_of(RuntimeAddress address) const;

  const CodeLog& log_;
  std::vector<RuntimeAddress> addresses_;
  std::vector<std::vector<const JitCode*>> nodes_;  // The code that covers all below each.
};

}  // namespace sprof
