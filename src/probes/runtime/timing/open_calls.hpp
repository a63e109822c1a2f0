#pragma once

#include <array>
#include <utility>
#include <vector>

#include "probes/runtime/timing/call_observer.hpp"
#include "probes/runtime/timing/cycle_clock.hpp"

namespace sprof {

// The timed calls that one thread is in, each with its start and its callees so far. ShadowStacks
// decides which frame an event belongs to; this makes single calls of them, for an observer.
class OpenCalls {
 public:
  struct Moment {
    uint64_t cycles;     // A reading of the time-stamp counter.
    int64_t own_cycles;  // On the thread's own clock, which leaves out our time.
  };

  // A call that has ended without a return, and what is needed to go on with it.
  struct Suspended {
    ProbeId function;
    Instant start;
    Instant end;
    std::vector<CalleeTotal> callees;
    CallObserver::DraftId draft;
  };

  OpenCalls(CallObserver& observer, const CycleClock& clock, CallingThread thread)
      : observer_(observer), clock_(clock), thread_(thread) {}

  CallingThread thread() const { return thread_; }

  void enter(ProbeId function, Moment moment);
  void leave(Moment moment);

  // A leaf's whole call. These are reported in batches, so flush_leaves() must come before any
  // other method.
  void add_leaf(ProbeId function, uint64_t start, uint64_t end) {
    if (function != leaf_function_ || leaf_count_ == leaves_.size()) flush_leaves();
    leaf_function_ = function;
    leaves_[leaf_count_++] = {start, end};
  }
  void flush_leaves() {
    if (leaf_count_ != 0) report_leaves();
  }

  // The innermost call. `keeps_caller` is for one whose caller has just been resumed too.
  Suspended suspend(Moment moment, CallEnd end);
  void resume(const Suspended& call, Moment moment, bool keeps_caller);

  void report_drafts(Moment moment);
  void confirm_drafts();

 private:
  struct Call {
    ProbeId function;
    uint32_t first_callee;
    Instant start;
    Instant running_since;   // Later than `start` once it has been resumed,
    int64_t own_cycles;      // and the thread's own clock then.
    Instant credited_until;  // Its caller's total already has the time before this.
    CallObserver::DraftId draft = CallObserver::kNoDraft;
    bool is_counted = false;  // By its caller.
  };

  static constexpr size_t kLeavesInBatch = 128;

  void report_leaves();
  Instant time_of(uint64_t cycles);
  TimedCall describe(const Call& call, Instant time, int64_t own_cycles, CallEnd end) const;
  CallObserver::DraftId close(Moment moment, CallEnd end);
  void credit(const CalleeTotal& callee);

  CallObserver& observer_;
  const CycleClock& clock_;
  CallingThread thread_;
  Instant latest_;
  std::vector<Call> calls_;

  ProbeId leaf_function_ = 0;
  size_t leaf_count_ = 0;
  std::array<std::pair<uint64_t, uint64_t>, kLeavesInBatch> leaves_;
  std::vector<LeafCall> leaf_calls_{kLeavesInBatch};

  // The callees of all open calls, those of the innermost last. A function has one entry for each
  // of its open callers, and these are chained, so that finding the innermost takes no search.
  static constexpr uint32_t kNoEntry = UINT32_MAX;
  std::vector<CalleeTotal> callees_;
  std::vector<uint32_t> previous_entry_;  // Parallel to callees_.
  std::vector<uint32_t> last_entry_;      // By function.
};

}  // namespace sprof
