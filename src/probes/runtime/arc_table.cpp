#include "probes/runtime/arc_table.hpp"

#include <atomic>

namespace sprof {

ArcTable::ArcTable(std::shared_ptr<SharedRegion> region, size_t offset, uint32_t slots)
    : region_(std::move(region)), offset_(offset), slots_(slots) {
  region_->at<ArcTableHeader>(offset_)->offset_mask = (slots - 1) * uint32_t{sizeof(ArcSlot)};
}

void ArcTable::take(const std::function<void(RuntimeAddress, ProbeId, uint64_t)>& use) {
  const std::span slots(region_->at<ArcSlot>(offset_ + sizeof(ArcTableHeader)),
                        slots_ + ARC_SEARCH_LENGTH);
  for (ArcSlot& slot : slots) {
    // A stub fills in a slot's key before it counts there.
    const std::atomic_ref calls(slot.calls);
    if (calls.load() != 0) {
      use(RuntimeAddress(slot.return_address), slot.function, calls.exchange(0));
    }
  }
}

}  // namespace sprof
