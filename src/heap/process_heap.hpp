#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "heap/heap_ledger.hpp"
#include "heap/stub_tables.hpp"
#include "record/process_code.hpp"

namespace sprof {

// The sampled blocks and mappings that one address space holds, by address.
class ProcessHeap {
 public:
  using BlockPointer = HeapLedger::BlockPointer;

  ProcessHeap(HeapLedger& ledger, std::shared_ptr<AddressSpace> space)
      : ledger_(ledger), space_(std::move(space)) {}

  // A forked child starts with nothing: a block belongs to the process that allocated it.
  void inherit_tables(const ProcessHeap& parent);

  // The first trap tells where the tables are.
  StubTables& tables_at(RuntimeAddress address, bool reports_every_free);
  StubTables* tables() { return tables_ ? &*tables_ : nullptr; }
  ProcessCode& code() { return code_; }

  void put_block(RuntimeAddress address, BlockPointer block);
  BlockPointer take_block(RuntimeAddress address);  // Null if it was not sampled.

  // Ranges are rounded up to whole pages.
  void put_mapping(RuntimeRange range, BlockPointer block);
  const HeapLedger::Block* mapping_at(RuntimeAddress address) const;
  void unmap(RuntimeRange range);

  void free_all();   // At an exec.
  void leave_all();  // At the end of the process.

  // Its probes are about to come out. From here on nothing is written to it, or started in it.
  void release();
  bool is_released() const { return is_released_; }

 private:
  struct SampledMapping {
    RuntimeAddress end;
    BlockPointer block;
    StubTables::MappingSlot slot;
  };

  void enter_mapping(RuntimeRange range, BlockPointer block);
  void empty_into(void (HeapLedger::*take)(BlockPointer, Instant));

  HeapLedger& ledger_;
  std::shared_ptr<AddressSpace> space_;
  std::optional<StubTables> tables_;
  bool is_released_ = false;
  ProcessCode code_;
  std::unordered_map<RuntimeAddress, BlockPointer> blocks_;
  std::map<RuntimeAddress, SampledMapping> mappings_;  // Disjoint.
};

}  // namespace sprof
