#include "heap/process_heap.hpp"

namespace sprof {
namespace {

RuntimeRange to_page_end(RuntimeRange range) {
  return {range.start, RuntimeAddress(whole_pages(range.end.value))};
}

}  // namespace

void ProcessHeap::inherit_tables(const ProcessHeap& parent) {
  if (parent.tables_ && !parent.is_released_) tables_.emplace(space_->memory, *parent.tables_);
}

void ProcessHeap::release() {
  is_released_ = true;
  if (tables_) tables_->close();
}

StubTables& ProcessHeap::tables_at(RuntimeAddress address, bool reports_every_free) {
  return tables_ ? *tables_ : tables_.emplace(space_->memory, address, reports_every_free);
}

// A block that is there already was freed in some way that has no probe.
void ProcessHeap::put_block(RuntimeAddress address, BlockPointer block) {
  BlockPointer former = std::exchange(blocks_[address], std::move(block));
  former ? ledger_.free(std::move(former), now()) : tables_->add_block(address);
}

ProcessHeap::BlockPointer ProcessHeap::take_block(RuntimeAddress address) {
  tables_->remove_block(address);
  auto entry = blocks_.extract(address);
  return entry ? std::move(entry.mapped()) : nullptr;
}

void ProcessHeap::put_mapping(RuntimeRange range, BlockPointer block) {
  unmap(range);
  enter_mapping(to_page_end(range), std::move(block));
}

void ProcessHeap::enter_mapping(RuntimeRange range, BlockPointer block) {
  mappings_[range.start] = {range.end, std::move(block), tables_->add_mapping(range)};
}

const HeapLedger::Block* ProcessHeap::mapping_at(RuntimeAddress address) const {
  const auto after = mappings_.upper_bound(address);
  const bool is_inside = after != mappings_.begin() && address < std::prev(after)->second.end;
  return is_inside ? std::prev(after)->second.block.get() : nullptr;
}

void ProcessHeap::unmap(RuntimeRange range) {
  range = to_page_end(range);
  if (range.start.value % kPageSize != 0 || range.end <= range.start)
    return;  // The kernel refuses.
  for (auto after = mappings_.lower_bound(range.end);
       after != mappings_.begin() && range.start < std::prev(after)->second.end;
       after = mappings_.lower_bound(range.end)) {
    auto entry = mappings_.extract(std::prev(after));
    SampledMapping& whole = entry.mapped();
    // What remains is entered first, so that no stub misses it.
    for (const RuntimeRange part :
         {RuntimeRange{entry.key(), range.start}, {range.end, whole.end}}) {
      if (part.start >= part.end) continue;
      enter_mapping(part, ledger_.add_part_of(*whole.block, part.size(), now()));
    }
    tables_->remove_mapping(whole.slot);
    ledger_.free(std::move(whole.block), now());
  }
}

void ProcessHeap::free_all() {
  empty_into(&HeapLedger::free);
}

void ProcessHeap::leave_all() {
  empty_into(&HeapLedger::leave);
}

void ProcessHeap::empty_into(void (HeapLedger::*take)(BlockPointer, Instant)) {
  const Instant time = now();
  for (auto& [address, block] : std::exchange(blocks_, {})) (ledger_.*take)(std::move(block), time);
  for (auto& [address, mapping] : std::exchange(mappings_, {})) {
    (ledger_.*take)(std::move(mapping.block), time);
  }
}

}  // namespace sprof
