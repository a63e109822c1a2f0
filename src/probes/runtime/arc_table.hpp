#pragma once

#include <functional>
#include <memory>

#include "arch/x86/stub_data.hpp"
#include "probes/runtime/target_mapper.hpp"

namespace sprof {

// The hash table in which stubs count calls. It cannot be rehashed under them, so a crowded one is
// followed by a larger one, and both are read.
class ArcTable {
 public:
  // 2 MiB, which may count against RLIMIT_MEMLOCK.
  static constexpr uint32_t kFirstSlots = 1 << 15;
  static constexpr uint32_t kMostSlots = 1 << 22;

  static size_t bytes_for(uint32_t slots) {
    return sizeof(ArcTableHeader) + (slots + ARC_SEARCH_LENGTH) * sizeof(ArcSlot);
  }

  ArcTable(std::shared_ptr<SharedRegion> region, size_t offset, uint32_t slots);

  uint32_t slots() const { return slots_; }
  RuntimeAddress remote() const { return region_->remote(offset_); }

  // Moves the counts out, while stubs go on adding.
  void take(const std::function<void(RuntimeAddress return_address, ProbeId, uint64_t calls)>& use);

 private:
  std::shared_ptr<SharedRegion> region_;
  size_t offset_;
  uint32_t slots_;
};

}  // namespace sprof
