#pragma once

#include <deque>
#include <iterator>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace sprof {

// Walks several arrays as one.
template <typename Item>
class PartsIterator {
 public:
  using value_type = Item;
  using difference_type = std::ptrdiff_t;

  PartsIterator() = default;
  explicit PartsIterator(std::vector<std::span<const Item>> parts) : parts_(std::move(parts)) {
    std::erase_if(parts_, [](std::span<const Item> part) { return part.empty(); });
  }

  const Item& operator*() const { return parts_[part_][index_]; }
  PartsIterator& operator++() {
    if (++index_ == parts_[part_].size()) {
      index_ = 0;
      ++part_;
    }
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return part_ == parts_.size(); }

 private:
  std::vector<std::span<const Item>> parts_;
  size_t part_ = 0;
  size_t index_ = 0;
};

// A list that grows without moving its items. Copies share all chunks but the last, so a snapshot
// of millions of items does not hold up the thread that the target waits for.
template <typename Item>
class ChunkedList {
 public:
  static constexpr size_t kChunkSize = 4096;
  using Chunk = std::shared_ptr<const std::vector<Item>>;

  void push_back(const Item& item) {
    last_.push_back(item);
    ++size_;
    if (last_.size() == kChunkSize) seal();
  }

  void append(ChunkedList other) {
    seal();
    chunks_.insert(chunks_.end(), other.chunks_.begin(), other.chunks_.end());
    last_ = std::move(other.last_);
    size_ += other.size_;
  }

  // The list must not be empty.
  Chunk drop_oldest_chunk() {
    if (chunks_.empty()) seal();
    Chunk oldest = std::move(chunks_.front());
    chunks_.pop_front();
    size_ -= oldest->size();
    return oldest;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void list_parts(std::vector<std::span<const Item>>& parts) const {
    for (const Chunk& chunk : chunks_) parts.emplace_back(*chunk);
    parts.emplace_back(last_);
  }
  PartsIterator<Item> begin() const {
    std::vector<std::span<const Item>> parts;
    list_parts(parts);
    return PartsIterator<Item>(std::move(parts));
  }
  std::default_sentinel_t end() const { return {}; }

 private:
  void seal() {
    if (last_.empty()) return;
    chunks_.push_back(std::make_shared<const std::vector<Item>>(std::exchange(last_, {})));
  }

  std::deque<Chunk> chunks_;
  std::vector<Item> last_;
  size_t size_ = 0;
};

}  // namespace sprof
