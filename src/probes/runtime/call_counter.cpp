#include "probes/runtime/call_counter.hpp"

#include "arch/x86/cpu_features.hpp"
#include "arch/x86/stub_registers.hpp"
#include "os/thread_files.hpp"

namespace sprof {
namespace {

// Only one that points to itself, as the ABI asks: on i386 that is how a stub reads it.
std::optional<uint64_t> readable_thread_pointer(const Thread& thread) {
  const auto registers = thread.state == RunState::Stopped ? thread.registers() : std::nullopt;
  if (!registers || !can_read_thread_pointer(registers->abi())) return std::nullopt;
  const uint64_t pointer = thread_pointer_of(*registers);
  const auto first_word =
      thread.memory().read_word(RuntimeAddress(pointer), word_size(registers->abi()));
  return pointer != 0 && first_word == pointer ? first_word : std::nullopt;
}

bool may_still_run(const Process& process, pid_t tid) {
  if (std::ranges::find(process.threads, tid, &Thread::tid) == process.threads.end()) return false;
  const auto status = read_status(tid);
  return status ? !status->has_no_memory() : task_exists(tid);
}

}  // namespace

void CallCounter::inherit(const CallCounter& parent) {
  tables_ = parent.tables_;
  owners_ = parent.owners_;
  // Its memory may have been copied before the parent's last change.
  if (memory_.has_control()) memory_.write_control(offsetof(StubControl, owners), owners_);
}

void CallCounter::admit(const std::vector<Thread*>& threads) {
  if (owners_ == ArcOwners::None || !catalog_.needs_arc_table()) return;
  for (const Thread* thread : threads) {
    const auto pointer = readable_thread_pointer(*thread);
    if (!pointer) return lock_all();
    // A thread's stack is used again as soon as it has ended, which we may not have heard yet.
    const pid_t holder = std::exchange(thread_pointer_holders_[*pointer], thread->tid);
    if (holder != thread->tid && may_still_run(*thread->process, holder)) return lock_all();
  }
  set_owners(ArcOwners::ByThreadPointer);
}

void CallCounter::set_owners(ArcOwners owners) {
  if (std::exchange(owners_, owners) == owners || !memory_.has_control()) return;
  memory_.write_control(offsetof(StubControl, owners), owners);
}

bool CallCounter::add_table(TargetMapper& mapper, uint32_t slots) {
  const auto region = mapper.map_shared(ArcTable::bytes_for(slots));
  if (!region) return false;
  tables_.push_back(std::make_shared<ArcTable>(*region, 0, slots));
  memory_.write_control(offsetof(StubControl, arc_table), tables_.back()->remote().value);
  return true;
}

void CallCounter::drop_old_tables(TargetMapper& mapper, bool may_unmap) {
  for (; tables_.size() > 1; tables_.erase(tables_.begin())) {
    // The very first table starts no mapping: it lies behind the watchdog, which must stay.
    const auto own = memory_.mapping_at(tables_.front()->remote());
    if (may_unmap && own) mapper.unmap(*own);
  }
}

void CallCounter::count_overflow(Thread& thread, RuntimeAddress return_address, ProbeId callee,
                                 bool may_freeze) {
  add_calls(return_address, callee, 1);
  if (!may_freeze) return;
  const ArcTable* full = tables_.back().get();
  const auto is_in_use = [&] { return tables_.back().get() == full; };
  if (const uint32_t slots = std::min(4 * full->slots(), ArcTable::kMostSlots);
      slots > full->slots()) {
    memory_.grow(thread, is_in_use, [&](TargetMapper& mapper) { return add_table(mapper, slots); });
  }
  if (is_in_use()) ++catalog_.calls_counted_slowly;
}

void CallCounter::collect() {
  for (const auto& table : tables_) {
    table->take([this](RuntimeAddress site, ProbeId callee, uint64_t calls) {
      add_calls(site, callee, calls);
    });
  }
}

void CallCounter::add_calls(RuntimeAddress return_address, ProbeId callee, uint64_t calls) {
  if (!catalog_.is_recording) return;
  if (catalog_.function(callee) != nullptr) {
    catalog_.arcs[code_.arc_from(return_address, callee)].calls += calls;
  } else if (const ProbeId site = callee - kFirstCallSiteId; site < catalog_.call_sites.size()) {
    // The roles are swapped: the id is the caller's, and the address the callee's.
    catalog_.indirect_calls[{catalog_.call_sites[site], code_.place_of(return_address)}] += calls;
  }
}

}  // namespace sprof
