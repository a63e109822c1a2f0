#pragma once

#include <unordered_map>
#include <vector>

#include "heap/allocation_recorder.hpp"
#include "heap/breakpoint_log.hpp"

namespace sprof {

// Follows each allocator call that trapped to its return. A hardware breakpoint at the return
// address catches the result, so the stack is never changed, and it does not matter how many tail
// calls the allocator makes.
//
// Entry points call each other: realloc calls malloc, or jumps to it. Each has its own chance of
// being sampled. So that a block counts once, the innermost call that returned it is the one that
// counts. While a call is open, its thread's countdowns stay at zero, so we see all inside it.
class CallTracker {
 public:
  CallTracker(ByteSampler& sampler, HeapLedger& ledger, AllocationRecorder& recorder, Notes& notes,
              std::shared_ptr<BreakpointLog> log)
      : sampler_(sampler),
        ledger_(ledger),
        recorder_(recorder),
        notes_(notes),
        log_(std::move(log)) {}

  void set_paused(bool is_paused);

  // The threads are stopped ones.
  void on_call(Thread& thread, ProcessHeap& heap, const TrappedCall& call);
  bool on_breakpoint(Thread& thread, ProcessHeap& heap);  // Gives whether a call has returned.
  void stop_watching(Thread& thread, ProcessHeap& heap);

  bool is_watching(pid_t tid) const { return threads_.contains(tid); }
  void forget(pid_t tid);  // It has ended or called exec, and has lost its breakpoint.

  // Whether a sample was taken while the kernel served a breakpoint at a recent return.
  bool was_taken_at_breakpoint(const Snapshot& snapshot) const;

  // Some virtual machines let breakpoints be set, and never raise them.
  bool has_missed_every_return() const { return returns_ == 0 && abandoned_ > 2; }

 private:
  struct OpenCall {
    TrappedCall call;
    std::optional<SampleOdds> odds;    // If it is sampled.
    HeapLedger::BlockPointer resized;  // Its address may be another block's before the return.
    std::vector<RuntimeRange> inner_blocks;  // What the calls inside it have returned.
    unsigned traps_inside = 0;
  };
  using OpenCalls = std::vector<OpenCall>;  // Outermost first.
  struct WatchedThread {
    OpenCalls open;
    std::optional<RuntimeAddress> breakpoint;
  };

  std::optional<SampleOdds> odds_of(const TrappedCall& call, const StubTables& tables);
  void begin(ProcessHeap& heap, OpenCalls& open, const TrappedCall& call);
  void finish(Thread& thread, ProcessHeap& heap, OpenCalls& open, uint64_t returned);
  void abandon(ProcessHeap& heap, OpenCalls& open);
  void abandon_those_left(const Thread& thread, ProcessHeap& heap, OpenCalls& open,
                          const TrappedCall& call);
  void move_breakpoint(Thread& thread, ProcessHeap& heap);
  void clear_breakpoint(const Thread& thread);
  void record_without_results(Thread& thread, ProcessHeap& heap, OpenCalls& open);

  ByteSampler& sampler_;
  HeapLedger& ledger_;
  AllocationRecorder& recorder_;
  Notes& notes_;
  std::shared_ptr<BreakpointLog> log_;
  bool is_paused_ = true;
  std::unordered_map<pid_t, WatchedThread> threads_;  // No other has a breakpoint.
  std::array<uint64_t, 1021> recent_returns_{};       // Hashes of the registers at each.
  uint64_t returns_ = 0;
  uint64_t abandoned_ = 0;
};

}  // namespace sprof
