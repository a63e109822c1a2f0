#include "probes/runtime/timing/log_pool.hpp"

#include <algorithm>

namespace sprof {

LogPool::Block& LogPool::Block::operator=(Block&& other) noexcept {
  std::swap(chunk_, other.chunk_);
  std::swap(offset_, other.offset_);
  std::swap(size_, other.size_);
  return *this;
}

LogPool::Block::~Block() {
  if (chunk_) chunk_->free_offsets[size_].push_back(offset_);
}

void LogPool::add(std::shared_ptr<SharedRegion> region) {
  size_ += region->size();
  chunks_.push_back(std::make_shared<Chunk>(Chunk{std::move(region)}));
}

bool LogPool::can_allocate(size_t size) const {
  return std::any_of(chunks_.begin(), chunks_.end(), [&](const auto& chunk) {
    return chunk->used + size <= chunk->region->size() || !chunk->free_offsets[size].empty();
  });
}

LogPool::Block LogPool::take(size_t size) {
  Block block;
  block.size_ = size;
  for (const auto& chunk : chunks_) {
    std::vector<size_t>& offsets = chunk->free_offsets[size];
    if (!offsets.empty()) {
      block.offset_ = offsets.back();
      offsets.pop_back();
    } else if (chunk->used + size <= chunk->region->size()) {
      block.offset_ = std::exchange(chunk->used, chunk->used + size);
    } else {
      continue;
    }
    block.chunk_ = chunk;
    break;
  }
  return block;
}

}  // namespace sprof
