#pragma once

#include <array>
#include <optional>
#include <span>

#include "os/target_memory.hpp"

namespace sprof {

// Reads a process's memory as it is at one moment, with few system calls and only so many: nothing
// that the memory holds can keep a thread stopped for long.
class HeapReader {
 public:
  // `stack` is a copy of the memory at `stack_start`, and is used in its place.
  explicit HeapReader(const TargetMemory& memory, RuntimeAddress stack_start = {},
                      std::span<const uint8_t> stack = {})
      : memory_(memory), stack_start_(stack_start.value), stack_(stack) {}

  bool read(uint64_t address, std::span<uint8_t> bytes);

  template <typename Value = uint64_t>
  std::optional<Value> get(uint64_t address) {
    Value value{};
    return read(address, bytes_of(value)) ? std::optional(value) : std::nullopt;
  }

 private:
  static constexpr size_t kBlockSize = 1024;
  static constexpr size_t kBlocks = 16;

  const uint8_t* block_at(uint64_t start);

  const TargetMemory& memory_;
  uint64_t stack_start_;
  std::span<const uint8_t> stack_;
  size_t reads_ = 0;
  std::array<uint64_t, kBlocks> starts_{};  // Zero for a block that is not in use.
  std::array<std::array<uint8_t, kBlockSize>, kBlocks> blocks_;
};

}  // namespace sprof
