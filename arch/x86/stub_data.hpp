#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "arch/x86/stub_offsets.h"

// The memory that stubs work on. Pointers are the target's, 64 bits wide for both ABIs.
namespace sprof {

// Numbers a probed function, from 1.
using ProbeId = uint32_t;

// What tells the owner of an arc's slot from the other threads of its process.
enum class ArcOwners : uint32_t {
  OnlyThread,
  ByThreadPointer = OWNERS_BY_THREAD_POINTER,
  None,  // Every count takes a lock.
};

// Private to one address space, so that a fork can differ from its parent. Only we write it.
struct StubControl {
  uint64_t arc_table = 0;
  uint64_t watchdog = 0;  // A robust futex: it holds a thread id for as long as we live.
  uint32_t process = 0;   // Tells forks apart, which share the arc table and their thread pointers.
  uint32_t reports_forks = 0;
  uint64_t heap_tables = 0;
  uint64_t signals_to_unblock = 0;  // Before an allocator's trap; see TrapNet.
  ArcOwners owners = ArcOwners::OnlyThread;
  alignas(STUB_HEADER_SIZE) std::array<uint64_t, 1U << CONTROL_THREAD_BITS> threads{};

  // The starts and ends of the pages that we have changed, up to a pair of zeros.
  using Ranges = std::array<std::array<uint64_t, 2>, 120>;
  Ranges patched{};

  static size_t bucket_of(uint64_t thread_pointer) {
    return static_cast<uint32_t>(thread_pointer * STUB_HASH) >> (32 - CONTROL_THREAD_BITS);
  }
};

// Followed by a power of two of slots, and ARC_SEARCH_LENGTH more so that no search wraps.
struct alignas(STUB_HEADER_SIZE) ArcTableHeader {
  uint32_t offset_mask;
};

// One arc may have several: each thread tends to get its own. The first to count there owns it.
struct alignas(ARC_SLOT_SIZE) ArcSlot {
  uint64_t return_address;
  ProbeId function;  // Zero while the slot is free.
  uint32_t owner_process;
  uint64_t owner_thread;
  uint64_t owners_calls;  // Added to without a lock, so we cannot reset it.
  uint64_t others_calls;
  uint64_t owners_calls_taken;
};

// A link in one of StubControl's hash chains, and the thread's place in its log. That has a cache
// line of its own, since other threads read the link.
struct ThreadEntry {
  uint64_t thread_pointer;
  uint64_t next;
  alignas(STUB_HEADER_SIZE) uint64_t cursor;
};

enum class EventKind : uint8_t {
  Enter,         // `word` is the return address.
  Exit,          // Likewise.
  IndirectJump,  // `word` is where to: an exit if that is outside the function.
  Unwind,        // `word` is the stack pointer that a catch or a longjmp goes on with.
  Stall,         // Written by us: the thread does none of its own work until its next event.
  Breakpoint,    // Written by us: likewise, or for `word` cycles if that is not zero.
  // The last slot of every log. Threads that share a thread pointer can put a stale cursor back, so
  // the bound must lie where the cursor leads.
  EndOfLog = EVENT_END_OF_LOG,
};

struct LogEvent {
  uint64_t time;
  uint64_t sp;
  uint64_t word;
  uint32_t tag;

  static uint32_t tag_of(EventKind kind, ProbeId function) {
    return function << 3 | static_cast<uint32_t>(kind);
  }
  EventKind kind() const { return static_cast<EventKind>(tag & 7); }
  ProbeId function() const { return tag >> 3; }
};

static_assert(offsetof(StubControl, arc_table) == CONTROL_ARC_TABLE &&
              offsetof(StubControl, watchdog) == CONTROL_WATCHDOG &&
              offsetof(StubControl, process) == CONTROL_PROCESS &&
              offsetof(StubControl, owners) == CONTROL_OWNERS &&
              offsetof(StubControl, reports_forks) == CONTROL_REPORTS_FORKS &&
              offsetof(StubControl, heap_tables) == CONTROL_HEAP_TABLES &&
              offsetof(StubControl, signals_to_unblock) == CONTROL_SIGNALS_TO_UNBLOCK &&
              offsetof(StubControl, threads) == CONTROL_THREADS &&
              offsetof(StubControl, patched) == CONTROL_PATCHED);
static_assert(offsetof(ArcSlot, return_address) == ARC_SITE &&
              offsetof(ArcSlot, function) == ARC_FUNCTION &&
              offsetof(ArcSlot, owner_process) == ARC_OWNER_PROCESS &&
              offsetof(ArcSlot, owner_thread) == ARC_OWNER_THREAD &&
              offsetof(ArcSlot, owners_calls) == ARC_OWNERS_CALLS &&
              offsetof(ArcSlot, others_calls) == ARC_OTHERS_CALLS &&
              sizeof(ArcSlot) == ARC_SLOT_SIZE);
static_assert(offsetof(ThreadEntry, thread_pointer) == THREAD_POINTER &&
              offsetof(ThreadEntry, next) == THREAD_NEXT &&
              offsetof(ThreadEntry, cursor) == THREAD_CURSOR);
static_assert(offsetof(LogEvent, time) == EVENT_TIME && offsetof(LogEvent, sp) == EVENT_SP &&
              offsetof(LogEvent, word) == EVENT_WORD && offsetof(LogEvent, tag) == EVENT_TAG &&
              sizeof(LogEvent) == STUB_RECORD_SIZE);

}  // namespace sprof
