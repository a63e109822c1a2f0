#pragma once

#include <memory>

#include "heap/allocator_catalog.hpp"
#include "heap/process_heap.hpp"
#include "record/instrument.hpp"

namespace sprof {

// Gives sampled allocations their stacks, and puts them into the profile.
class AllocationRecorder {
 public:
  AllocationRecorder(const InstrumentContext& context, UnwindMethod method,
                     const AllocatorCatalog& allocators, bool is_exact);

  // The thread is stopped with the call's caller on its stack. Nothing for a mapping that the
  // program did not ask for itself.
  std::optional<AllocationSite> record_allocation(Thread& thread, ProcessHeap& heap,
                                                  const TrappedCall& call, SampleOdds odds);

  // Adds what is in use, the peak, and the heap's size over time.
  void add_levels(const HeapLedger& ledger, ProfileBuilder& builder) const;

 private:
  Walk walk(Thread& thread, ProcessHeap& heap, const DwarfRegisters& caller);
  MeasureId measure(ProfileBuilder& builder, const char* name, const char* unit,
                    bool is_level) const;

  InstrumentContext context_;
  const AllocatorCatalog& allocators_;
  bool is_exact_;
  std::unique_ptr<Unwinder> unwinder_;
  std::vector<Frame> frames_;
  std::vector<uint8_t> stack_;
  MeasureId allocated_bytes_;
  MeasureId allocated_blocks_;
  MeasureId bytes_in_use_;
  MeasureId blocks_in_use_;
  MeasureId bytes_at_peak_;
  std::optional<MeasureId> mapped_bytes_;  // Only once there are any.
};

}  // namespace sprof
