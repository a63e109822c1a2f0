#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "probes/runtime/target_mapper.hpp"

namespace sprof {

// Hands out blocks of shared memory. A fork copies the pool, and both go on taking from the chunks
// that they both have mapped.
class LogPool {
  struct Chunk {
    std::shared_ptr<SharedRegion> region;
    size_t used = 0;
    std::map<size_t, std::vector<size_t>> free_offsets;  // By size.
  };

 public:
  // Goes back to its chunk with its owner.
  class Block {
   public:
    Block() = default;
    Block(Block&& other) noexcept { *this = std::move(other); }
    Block& operator=(Block&& other) noexcept;
    ~Block();

    explicit operator bool() const { return chunk_ != nullptr; }
    size_t size() const { return size_; }
    RuntimeAddress remote() const { return chunk_->region->remote(offset_); }
    template <typename Record>
    Record* at(size_t offset = 0) const {
      return chunk_->region->at<Record>(offset_ + offset);
    }

   private:
    friend class LogPool;
    std::shared_ptr<Chunk> chunk_;
    size_t offset_ = 0;
    size_t size_ = 0;
  };

  void add(std::shared_ptr<SharedRegion> region);
  size_t size() const { return size_; }
  size_t next_chunk_size() const { return std::clamp<size_t>(size_, 4 << 20, 32 << 20); }
  bool can_allocate(size_t size) const;
  Block take(size_t size);  // Empty if there is no space.

 private:
  std::vector<std::shared_ptr<Chunk>> chunks_;
  size_t size_ = 0;
};

}  // namespace sprof
