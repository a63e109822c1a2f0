#include "heap/stub_tables.hpp"

#include <algorithm>

namespace sprof {
namespace {

using BucketState = HeapTables::BucketState;

// The very last slot ends the list. The one before it stands for all that found no room.
constexpr StubTables::MappingSlot kSharedSlot = HEAP_MAPPING_COUNT - 2;

// The lowest byte of `last` is the same in all entries, so it is never zero during a write.
constexpr HeapTables::MappedRange kNoMapping{UINT64_MAX, 0xff};
constexpr HeapTables::MappedRange kAnyMapping{0, UINT64_MAX};

}  // namespace

StubTables::StubTables(const TargetMemory& memory, RuntimeAddress address, bool reports_every_free)
    : memory_(memory), address_(address), reports_every_free_(reports_every_free) {
  if (!reports_every_free) return;
  const std::vector<uint8_t> states(sizeof(HeapTables::bucket_states),
                                    static_cast<uint8_t>(BucketState::Overflowed));
  memory_.write(address_ + offsetof(HeapTables, bucket_states), states);
}

StubTables::StubTables(const TargetMemory& memory, const StubTables& parent)
    : StubTables(memory, parent.address_, parent.reports_every_free_) {
  // Or all children would take their first samples at the same place.
  for (const auto& [line, intervals] : parent.lines_) {
    write(offsetof(HeapTables, countdowns), line, HeapTables::Countdowns{});
  }
  write(offsetof(HeapTables, is_paused), 0, uint32_t{0});
  const std::vector<uint8_t> zeros(parent.used_slots_ * sizeof(HeapTables::MappedRange));
  if (!zeros.empty()) memory_.write(address_ + offsetof(HeapTables, mappings), zeros);
}

void StubTables::set_paused(bool is_paused) {
  if (std::exchange(is_paused_, is_paused) == is_paused) return;
  write(offsetof(HeapTables, is_paused), 0, uint32_t{is_paused});
}

void StubTables::arm_line(uint32_t line, ByteSampler& sampler) {
  if (sampler.is_exact()) return;
  lines_[line] = sampler.intervals();
  write(offsetof(HeapTables, countdowns), line, sampler.draw_countdowns());
}

void StubTables::clear_line(uint32_t line) {
  if (lines_.contains(line))
    write(offsetof(HeapTables, countdowns), line, HeapTables::Countdowns{});
}

// A running stub may put its countdown back, so the intervals stay on record.
void StubTables::clear_outdated_lines(const ByteSampler& sampler) {
  const auto is_near = [](uint64_t drawn_with, uint64_t current) {
    return drawn_with <= 2 * current;
  };
  for (const auto& [line, intervals] : lines_) {
    if (!std::ranges::equal(intervals, sampler.intervals(), is_near)) clear_line(line);
  }
}

const ByteSampler::Intervals* StubTables::intervals_of(uint32_t line) const {
  const auto found = lines_.find(line);
  return found != lines_.end() ? &found->second : nullptr;
}

void StubTables::add_block(RuntimeAddress block) {
  if (reports_every_free_) return;
  const uint32_t index = HeapTables::bucket_of(block);
  Bucket& bucket = buckets_[index];
  const auto hole = std::ranges::find(bucket.blocks, RuntimeAddress());
  (hole != bucket.blocks.end() ? *hole : bucket.overflow.emplace_back()) = block;
  write_bucket(index, bucket);
}

// For a block that we do not know, this still writes: the tag may be a parent's.
void StubTables::remove_block(RuntimeAddress block) {
  if (reports_every_free_) return;
  const uint32_t index = HeapTables::bucket_of(block);
  Bucket& bucket = buckets_[index];
  std::erase(bucket.overflow, block);
  if (const auto slot = std::ranges::find(bucket.blocks, block); slot != bucket.blocks.end()) {
    *slot = bucket.overflow.empty() ? RuntimeAddress() : bucket.overflow.back();
    if (!bucket.overflow.empty()) bucket.overflow.pop_back();
  }
  write_bucket(index, bucket);
  if (bucket.blocks == Bucket().blocks) buckets_.erase(index);
}

// The tags come first, since the state may send a stub to them.
void StubTables::write_bucket(uint32_t index, const Bucket& bucket) {
  HeapTables::Bucket tags{};
  std::ranges::transform(bucket.blocks, tags.begin(), [](RuntimeAddress block) {
    return block == RuntimeAddress() ? 0 : HeapTables::tag_of(block);
  });
  const bool is_empty = std::ranges::max(tags) == 0;
  if (!is_empty) write(offsetof(HeapTables, buckets), index, tags);
  write(offsetof(HeapTables, bucket_states), index,
        is_empty                  ? BucketState::Empty
        : bucket.overflow.empty() ? BucketState::HasTags
                                  : BucketState::Overflowed);
}

StubTables::MappingSlot StubTables::add_mapping(RuntimeRange range) {
  if (free_slots_.empty() && used_slots_ >= kSharedSlot) {
    used_slots_ = kSharedSlot + 1;
    if (mappings_without_slot_++ == 0) write_mapping(kSharedSlot, kAnyMapping);
    return kSharedSlot;
  }
  if (free_slots_.empty()) free_slots_.push_back(used_slots_++);
  const MappingSlot slot = free_slots_.back();
  free_slots_.pop_back();
  write_mapping(slot, {range.start.value, range.end.value - 1});
  return slot;
}

void StubTables::remove_mapping(MappingSlot slot) {
  if (slot != kSharedSlot) free_slots_.push_back(slot);
  if (slot != kSharedSlot || --mappings_without_slot_ == 0) write_mapping(slot, kNoMapping);
}

void StubTables::write_mapping(MappingSlot slot, HeapTables::MappedRange range) {
  write(offsetof(HeapTables, mappings), slot, range);
}

}  // namespace sprof
