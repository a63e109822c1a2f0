#include "probes/runtime/arc_table.hpp"

#include <atomic>
#include <utility>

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
    const std::atomic_ref others_calls(slot.others_calls);
    uint64_t calls = others_calls.load() != 0 ? others_calls.exchange(0) : 0;
    // On i386 the count drops for a moment as it carries.
    const uint64_t owners_calls = std::atomic_ref(slot.owners_calls).load();
    if (owners_calls > slot.owners_calls_taken) {
      calls += owners_calls - std::exchange(slot.owners_calls_taken, owners_calls);
    }
    if (calls != 0) use(RuntimeAddress(slot.return_address), slot.function, calls);
  }
}

}  // namespace sprof
