#include "runtimes/python/heap_reader.hpp"

#include <algorithm>

namespace sprof {
namespace {

constexpr size_t kMostBlockReads = 20'000;
constexpr uint64_t kEndOfUserSpace = uint64_t{1} << 56;

}  // namespace

const uint8_t* HeapReader::block_at(uint64_t start) {
  if (const auto* known = std::ranges::find(starts_, start); known != starts_.end()) {
    return blocks_[static_cast<size_t>(known - starts_.begin())].data();
  }
  if (reads_ == kMostBlockReads) return nullptr;
  const size_t slot = reads_++ % kBlocks;
  const bool was_read = memory_.read(RuntimeAddress(start), blocks_[slot]);
  starts_[slot] = was_read ? start : 0;
  return was_read ? blocks_[slot].data() : nullptr;
}

bool HeapReader::read(uint64_t address, std::span<uint8_t> bytes) {
  if (address < kPageSize || address >= kEndOfUserSpace) return false;
  if (const uint64_t offset = address - stack_start_;
      offset < stack_.size() && bytes.size() <= stack_.size() - offset) {
    std::copy_n(&stack_[offset], bytes.size(), bytes.begin());
    return true;
  }
  while (!bytes.empty()) {
    const size_t offset = address % kBlockSize;
    const uint8_t* block = block_at(address - offset);
    if (block == nullptr) return false;
    const size_t size = std::min(bytes.size(), kBlockSize - offset);
    std::copy_n(block + offset, size, bytes.begin());
    bytes = bytes.subspan(size);
    address += size;
  }
  return true;
}

}  // namespace sprof
