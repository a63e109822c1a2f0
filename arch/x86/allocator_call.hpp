#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "arch/x86/allocator_offsets.h"
#include "arch/x86/registers.hpp"

namespace sprof {

// The signatures of an allocator's entry points, each named after its best-known function. In the
// order of allocator_templates.S.
enum class AllocatorCall : uint8_t {
  Malloc,
  Calloc,
  Memalign,
  PosixMemalign,
  Realloc,
  ReallocArray,
  Free,
  Mmap,
  Munmap,
  Mremap,
};
constexpr size_t kAllocatorCallCount = static_cast<size_t>(AllocatorCall::Mremap) + 1;

// What the stubs of those entry points work on. It is private to an address space and starts as
// zeros. Stubs write only the countdowns.
struct HeapTables {
  // Each class has sizes sixteen times those of the one before. From 4 GiB they start over.
  static constexpr size_t kSizeClasses = 8;
  static constexpr uint64_t smallest_size_of(size_t size_class) {
    return size_class == 0 ? 0 : uint64_t{1} << (4 * size_class);
  }
  static size_t size_class_of(uint64_t size);
  static uint32_t line_of(RuntimeAddress stub_stack_pointer);
  static uint32_t bucket_of(RuntimeAddress block);
  static uint32_t tag_of(RuntimeAddress block) { return static_cast<uint32_t>(block.value) | 1; }

  using Countdowns = std::array<uint64_t, kSizeClasses>;  // Zero: none has been drawn.
  using Bucket = std::array<uint32_t, 8>;
  enum class BucketState : uint8_t { Empty, HasTags, Overflowed };
  struct MappedRange {
    uint64_t first;
    uint64_t last;  // Zero ends the list.
  };

  std::array<Countdowns, 1U << HEAP_LINE_BITS> countdowns;
  uint32_t is_paused;
  alignas(HEAP_LINE_SIZE) std::array<MappedRange, HEAP_MAPPING_COUNT> mappings;
  std::array<BucketState, 1U << HEAP_BUCKET_BITS> bucket_states;
  std::array<Bucket, 1U << HEAP_BUCKET_BITS> buckets;
};

static_assert(offsetof(HeapTables, countdowns) == HEAP_COUNTDOWNS &&
              offsetof(HeapTables, is_paused) == HEAP_IS_PAUSED &&
              offsetof(HeapTables, mappings) == HEAP_MAPPINGS &&
              offsetof(HeapTables, bucket_states) == HEAP_BUCKET_STATES &&
              offsetof(HeapTables, buckets) == HEAP_BUCKETS);
static_assert(sizeof(HeapTables::Countdowns) == HEAP_LINE_SIZE &&
              sizeof(HeapTables::Bucket) == 1U << HEAP_BUCKET_SHIFT &&
              sizeof(HeapTables::MappedRange) == HEAP_MAPPING_SIZE);

// A call whose stub has trapped, before the allocator's first instruction.
struct TrappedCall {
  using Reader = std::function<bool(RuntimeAddress, std::span<uint8_t>)>;
  static std::optional<TrappedCall> read(AllocatorCall kind, const Registers& at_trap,
                                         const Reader& read_memory);

  uint64_t size() const;  // As the stub works it out; zero for a call that asks for none.
  uint64_t size_granted() const { return concerns_mappings() ? whole_pages(size()) : size(); }
  RuntimeAddress address() const { return RuntimeAddress(arguments[0]); }
  bool resizes_block() const {
    return kind == AllocatorCall::Realloc || kind == AllocatorCall::ReallocArray;
  }
  bool concerns_mappings() const { return kind >= AllocatorCall::Mmap; }

  AllocatorCall kind = AllocatorCall::Malloc;
  std::array<uint64_t, 4> arguments{};
  bool ran_countdown_out = false;
  RuntimeAddress tables;
  RuntimeAddress trap;  // Tells one entry point from another.
  RuntimeAddress stub_sp;
  DwarfRegisters caller;  // Those that a call preserves, as they will be after it.
};

}  // namespace sprof
