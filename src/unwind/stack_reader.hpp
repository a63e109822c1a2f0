#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

#include "arch/x86/snapshot.hpp"

namespace sprof {

// Words of a thread's stack: from the snapshot, else a page at a time from the thread itself.
class StackReader {
 public:
  explicit StackReader(const Snapshot& snapshot)
      : snapshot_(snapshot), start_(snapshot.registers.sp().value), top_(start_) {}

  template <typename Word>
  std::optional<uint64_t> read(uint64_t address) {
    Word word = 0;
    const uint64_t offset = address - start_;
    if (offset < snapshot_.stack.size() && snapshot_.stack.size() - offset >= sizeof word) {
      std::memcpy(&word, &snapshot_.stack[offset], sizeof word);
    } else if (!read_beyond(address, {reinterpret_cast<uint8_t*>(&word), sizeof word})) {
      return std::nullopt;
    }
    top_ = std::max(top_, address + sizeof word);
    return word;
  }

  RuntimeAddress top() const { return RuntimeAddress(top_); }

 private:
  bool read_beyond(uint64_t address, std::span<uint8_t> out);

  const Snapshot& snapshot_;
  uint64_t start_;
  uint64_t top_;
  std::optional<uint64_t> page_address_;
  std::array<uint8_t, kPageSize> page_;
};

}  // namespace sprof
