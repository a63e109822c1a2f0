#pragma once

#include <unordered_map>

#include "probes/runtime/arc_table.hpp"
#include "probes/runtime/code_layout.hpp"
#include "probes/runtime/stub_memory.hpp"

namespace sprof {

// The arc tables of one address space. Forks share them for as long as they have the same code.
class CallCounter {
 public:
  CallCounter(ProbeCatalog& catalog, StubMemory& memory, const CodeLayout& code)
      : catalog_(catalog), memory_(memory), code_(code) {}

  void start(std::shared_ptr<ArcTable> first) { tables_.push_back(std::move(first)); }
  void inherit(const CallCounter& parent);
  bool shares_table() const { return !tables_.empty() && tables_.back().use_count() > 1; }

  // Before threads run side by side: all of a frozen process, or a new one and its creator. Those
  // that are not stopped, or that their thread pointers do not tell apart, make all take a lock.
  void admit(const std::vector<Thread*>& threads);
  void lock_all() { set_owners(ArcOwners::None); }
  ArcOwners owners() const { return owners_; }

  bool add_table(TargetMapper& mapper, uint32_t slots = ArcTable::kFirstSlots);

  // After collect(). They can be unmapped only if no thread is in the middle of counting.
  void drop_old_tables(TargetMapper& mapper, bool may_unmap);

  // For a stub that has trapped because it found no free slot.
  void count_overflow(Thread& thread, RuntimeAddress return_address, ProbeId callee,
                      bool may_freeze);

  void collect();

 private:
  void set_owners(ArcOwners owners);
  void add_calls(RuntimeAddress return_address, ProbeId callee, uint64_t calls);

  ProbeCatalog& catalog_;
  StubMemory& memory_;
  const CodeLayout& code_;
  std::vector<std::shared_ptr<ArcTable>> tables_;  // The last is in use.
  ArcOwners owners_ = ArcOwners::OnlyThread;
  std::unordered_map<uint64_t, pid_t> thread_pointer_holders_;  // The latest of each.
};

}  // namespace sprof
