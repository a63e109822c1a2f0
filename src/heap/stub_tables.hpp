#pragma once

#include <unordered_map>
#include <vector>

#include "heap/byte_sampler.hpp"
#include "os/target_memory.hpp"

namespace sprof {

// Keeps one address space's HeapTables in step with what has been sampled. Stubs read them while we
// write, so an entry never moves, and a write that is half done can only cause a needless trap.
class StubTables {
 public:
  // With `reports_every_free`, blocks need not be entered one by one.
  StubTables(const TargetMemory& memory, RuntimeAddress address, bool reports_every_free);
  // The copy that a fork has made. It drops what the parent had sampled as the child runs into it.
  StubTables(const TargetMemory& memory, const StubTables& parent);

  // Nothing more is written: the tables are about to be unmapped, and the target may reuse the
  // place.
  void close() { is_closed_ = true; }

  void set_paused(bool is_paused);

  void arm_line(uint32_t line, ByteSampler& sampler);
  void clear_line(uint32_t line);  // Every allocation on it traps, until it is armed again.
  void clear_outdated_lines(const ByteSampler& sampler);  // Drawn with far wider intervals.
  const ByteSampler::Intervals* intervals_of(uint32_t line) const;

  void add_block(RuntimeAddress block);
  void remove_block(RuntimeAddress block);

  using MappingSlot = uint32_t;
  MappingSlot add_mapping(RuntimeRange range);
  void remove_mapping(MappingSlot slot);

 private:
  struct Bucket {
    std::array<RuntimeAddress, std::tuple_size_v<HeapTables::Bucket>> blocks{};
    std::vector<RuntimeAddress> overflow;
  };

  void write_bucket(uint32_t index, const Bucket& bucket);
  void write_mapping(MappingSlot slot, HeapTables::MappedRange range);
  template <typename Field>
  void write(size_t table, size_t index, Field value) {
    if (!is_closed_) memory_.write(address_ + table + index * sizeof value, bytes_of(value));
  }

  const TargetMemory& memory_;
  RuntimeAddress address_;
  bool reports_every_free_;
  bool is_closed_ = false;
  bool is_paused_ = false;
  std::unordered_map<uint32_t, ByteSampler::Intervals> lines_;  // What each was last drawn with.
  std::unordered_map<uint32_t, Bucket> buckets_;
  MappingSlot used_slots_ = 0;
  std::vector<MappingSlot> free_slots_;
  size_t mappings_without_slot_ = 0;
};

}  // namespace sprof
