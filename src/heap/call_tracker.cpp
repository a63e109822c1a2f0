#include "heap/call_tracker.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "tracer/inject/hardware_breakpoint.hpp"

namespace sprof {
namespace {

constexpr uint64_t kDeepestInnerCall = 4096;  // In bytes of stack.
constexpr unsigned kMostTrapsInside = 1000;
constexpr uint64_t kRemapKeepsSource = 4;  // MREMAP_DONTUNMAP, which older headers lack.

uint64_t hash_of_return(const DwarfRegisters& registers) {
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  return (registers.pc().value * kOdd + registers.sp().value) * kOdd +
         registers.values[DwarfRegisters::kResult];
}

RuntimeRange named_range(const TrappedCall& call) {
  return {call.address(), call.address() + call.arguments[1]};
}

// After a tail call, both return to the same place. Deeper down, the way back must still be there.
bool is_inside(const TrappedCall& call, const TrappedCall& open, const TargetMemory& memory) {
  const RuntimeAddress sp = open.caller.sp();
  if (call.caller.sp() >= sp) return call.caller.sp() == sp && call.caller.pc() == open.caller.pc();
  const unsigned word = word_size(open.caller.abi);
  return memory.read_word(sp - word, word) == open.caller.pc().value;
}

std::optional<RuntimeAddress> block_returned_by(const TrappedCall& call, uint64_t returned,
                                                const TargetMemory& memory) {
  const unsigned word = word_size(call.caller.abi);
  if (call.kind == AllocatorCall::PosixMemalign) {
    const bool has_failed = static_cast<uint32_t>(returned) != 0;
    returned = has_failed ? 0 : memory.read_word(call.address(), word).value_or(0);
  }
  const bool has_failed = call.concerns_mappings() ? returned % kPageSize != 0 : returned == 0;
  return has_failed ? std::nullopt : std::optional(RuntimeAddress(returned));
}

// realloc with no size frees the block, whatever it returns.
bool keeps_old_block(const TrappedCall& call, bool has_succeeded) {
  if (call.kind == AllocatorCall::Mremap) {
    return !has_succeeded || (call.arguments[3] & kRemapKeepsSource) != 0;
  }
  return !has_succeeded && call.arguments[1] != 0 &&
         (call.kind != AllocatorCall::ReallocArray || call.arguments[2] != 0);
}

void put_back(ProcessHeap& heap, const TrappedCall& call, HeapLedger::BlockPointer block) {
  if (call.concerns_mappings()) return heap.put_mapping(named_range(call), std::move(block));
  heap.put_block(call.address(), std::move(block));
}

}  // namespace

// A pause hides the traps that would tell us of calls inside those that are open, or after them.
void CallTracker::set_paused(bool is_paused) {
  is_paused_ = is_paused;
  if (!is_paused) return;
  for (auto& [tid, watched] : threads_) {
    for (OpenCall& each : watched.open) each.odds.reset();
  }
}

void CallTracker::on_call(Thread& thread, ProcessHeap& heap, const TrappedCall& call) {
  heap.tables_at(call.tables, sampler_.is_exact()).set_paused(is_paused_);
  OpenCalls& open = threads_[thread.tid].open;
  abandon_those_left(thread, heap, open, call);
  if (call.kind == AllocatorCall::Free) {
    ledger_.free(heap.take_block(call.address()), now());
  } else if (call.kind == AllocatorCall::Munmap) {
    heap.unmap(named_range(call));
  } else {
    begin(heap, open, call);
  }
  move_breakpoint(thread, heap);
}

// Nothing tells of an exception or a longjmp out of a call, but the next call does.
void CallTracker::abandon_those_left(const Thread& thread, ProcessHeap& heap, OpenCalls& open,
                                     const TrappedCall& call) {
  const auto is_made_again = [&](const OpenCall& each) {
    return each.call.trap == call.trap && each.call.stub_sp == call.stub_sp;
  };
  while (!open.empty() && (++open.back().traps_inside > kMostTrapsInside ||
                           std::ranges::any_of(open, is_made_again) ||
                           !is_inside(call, open.back().call, thread.memory()))) {
    abandon(heap, open);
  }
}

std::optional<SampleOdds> CallTracker::odds_of(const TrappedCall& call, const StubTables& tables) {
  if (is_paused_) return std::nullopt;
  const ByteSampler::Intervals* drawn_with = tables.intervals_of(HeapTables::line_of(call.stub_sp));
  if (call.ran_countdown_out && drawn_with != nullptr)
    return sampler_.take(call.size(), *drawn_with);
  return sampler_.maybe_take(call.size());
}

void CallTracker::begin(ProcessHeap& heap, OpenCalls& open, const TrappedCall& call) {
  StubTables& tables = *heap.tables();
  const auto is_open = [&](bool concerns_mappings) {
    return std::ranges::any_of(open, [&](const OpenCall& each) {
      return each.call.concerns_mappings() == concerns_mappings;
    });
  };
  OpenCall entry{call};
  if (call.kind == AllocatorCall::Mremap) {
    // Only a mapping that was sampled is known to be anonymous, so it passes its odds on.
    if (const HeapLedger::Block* mapping = heap.mapping_at(call.address())) {
      entry.resized = ledger_.add_part_of(*mapping, whole_pages(call.arguments[1]), now());
      if (!is_paused_) entry.odds = mapping->odds();
      heap.unmap(named_range(call));
    }
  } else if (call.kind == AllocatorCall::Mmap) {
    const uint64_t flags = call.arguments[3];
    if ((flags & MAP_FIXED) != 0) heap.unmap(named_range(call));
    const bool is_memory = (flags & MAP_ANONYMOUS) != 0 && static_cast<int>(call.arguments[2]) != 0;
    if (is_memory && !is_open(false)) entry.odds = odds_of(call, tables);
  } else {
    if (call.resizes_block() && call.address().value != 0) {
      const bool is_passed_on =
          !open.empty() && open.back().resized && open.back().call.address() == call.address();
      entry.resized =
          is_passed_on ? std::move(open.back().resized) : heap.take_block(call.address());
    }
    entry.odds = odds_of(call, tables);
  }

  const uint32_t line = HeapTables::line_of(call.stub_sp);
  if (entry.odds || entry.resized || is_open(call.concerns_mappings())) {
    const uint32_t inner_line = HeapTables::line_of(call.stub_sp - kDeepestInnerCall);
    if (inner_line != line) tables.clear_line(inner_line);
    open.push_back(std::move(entry));
  } else if (open.empty()) {
    tables.arm_line(line, sampler_);
  }
}

// To where the thread's innermost open call returns, if it has any.
void CallTracker::move_breakpoint(Thread& thread, ProcessHeap& heap) {
  auto& [open, breakpoint] = threads_[thread.tid];
  if (!open.empty() && breakpoint != open.back().call.caller.pc()) {
    breakpoint = open.back().call.caller.pc();
    log_->add(thread.tid);
    const Result<> set = set_hardware_breakpoint(thread, *breakpoint);
    if (!set && !set.failure().is_process_ended()) {
      notes_.add_loss(thread.process->pid,
                      "its blocks in use are missing, and a failed or forwarded allocation counts "
                      "as one more, since " +
                          set.reason());
      record_without_results(thread, heap, open);
    }
  }
  if (!open.empty()) return;
  if (breakpoint) clear_breakpoint(thread);
  threads_.erase(thread.tid);
}

void CallTracker::clear_breakpoint(const Thread& thread) {
  clear_hardware_breakpoint(thread);
  log_->remove(thread.tid);
}

void CallTracker::record_without_results(Thread& thread, ProcessHeap& heap, OpenCalls& open) {
  for (OpenCall& each : std::exchange(open, {})) {
    ledger_.free(std::move(each.resized), now());
    if (each.odds) recorder_.record_allocation(thread, heap, each.call, *each.odds);
    heap.tables()->arm_line(HeapTables::line_of(each.call.stub_sp), sampler_);
  }
}

bool CallTracker::on_breakpoint(Thread& thread, ProcessHeap& heap) {
  const auto found = threads_.find(thread.tid);
  const auto registers = found != threads_.end() ? thread.registers() : std::nullopt;
  if (!registers || registers->pc() != found->second.breakpoint) return false;
  auto& [open, breakpoint] = found->second;
  const DwarfRegisters after = registers->dwarf();
  // A signal handler may pass the same place, deeper in the stack or on another.
  const auto has_returned = [&after](const OpenCalls& calls) {
    return !calls.empty() && calls.back().call.caller.sp() == after.sp();
  };
  if (!has_returned(open)) return false;
  // Before the slow part, during which we might be killed.
  clear_breakpoint(thread);
  breakpoint.reset();
  ++returns_;
  recent_returns_[hash_of_return(after) % recent_returns_.size()] = hash_of_return(after);
  while (has_returned(open)) finish(thread, heap, open, after.values[DwarfRegisters::kResult]);
  move_breakpoint(thread, heap);
  return true;
}

bool CallTracker::was_taken_at_breakpoint(const Snapshot& snapshot) const {
  const uint64_t hash = hash_of_return(snapshot.registers);
  return snapshot.in_kernel && recent_returns_[hash % recent_returns_.size()] == hash;
}

void CallTracker::finish(Thread& thread, ProcessHeap& heap, OpenCalls& open, uint64_t returned) {
  OpenCall done = std::move(open.back());
  open.pop_back();
  const TrappedCall& call = done.call;
  if (open.empty()) heap.tables()->arm_line(HeapTables::line_of(call.stub_sp), sampler_);
  const auto address = block_returned_by(call, returned, thread.memory());
  if (done.resized && keeps_old_block(call, address.has_value())) {
    put_back(heap, call, std::move(done.resized));
  }
  ledger_.free(std::move(done.resized), now());
  if (!address) return;

  const RuntimeRange range{*address, *address + std::max<uint64_t>(call.size(), 1)};
  for (OpenCall& outer : open) {
    if (outer.call.concerns_mappings() == call.concerns_mappings())
      outer.inner_blocks.push_back(range);
  }
  const auto has_it = [&](RuntimeRange inner) { return inner.contains(*address); };
  if (!done.odds || std::ranges::any_of(done.inner_blocks, has_it)) return;
  auto site = recorder_.record_allocation(thread, heap, call, *done.odds);
  if (!site) return;
  const uint64_t address_space = done.odds->is_widened() ? status_of(thread.tid).mapped_bytes : 0;
  auto block = ledger_.add(std::move(*site), call.size_granted(), *done.odds, now(), address_space);
  if (call.concerns_mappings()) return heap.put_mapping(range, std::move(block));
  heap.put_block(*address, std::move(block));
}

void CallTracker::abandon(ProcessHeap& heap, OpenCalls& open) {
  OpenCall left = std::move(open.back());
  open.pop_back();
  ++abandoned_;
  if (left.resized) put_back(heap, left.call, std::move(left.resized));
}

void CallTracker::stop_watching(Thread& thread, ProcessHeap& heap) {
  auto entry = threads_.extract(thread.tid);
  if (!entry) return;
  clear_breakpoint(thread);
  while (!entry.mapped().open.empty()) abandon(heap, entry.mapped().open);
}

void CallTracker::forget(pid_t tid) {
  auto entry = threads_.extract(tid);
  if (!entry) return;
  log_->remove(tid);
  for (OpenCall& each : entry.mapped().open) ledger_.free(std::move(each.resized), now());
}

}  // namespace sprof
