#pragma once

#include <functional>
#include <list>
#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "arch/x86/stub_data.hpp"
#include "base/address.hpp"
#include "probes/runtime/timing/open_calls.hpp"

namespace sprof {

// What the probes themselves take, in cycles.
struct ProbeCosts {
  int64_t inside = 0;      // Between the two clock readings of an empty function.
  int64_t outside = 0;     // The rest of what timing adds to a call.
  int64_t breakpoint = 0;  // From an int3 until we hear of it.
};

// Signed: a correction may take back what an earlier reading gave.
struct FunctionTimes {
  int64_t exits = 0;
  int64_t calls_out = 0;
  int64_t returns_in = 0;
  int64_t total = 0;
  int64_t self = 0;
  int64_t in_breakpoints = 0;  // Left out of the total, by estimate.

  FunctionTimes& operator+=(const FunctionTimes& other);
};

// Replays the entries and exits of one address space's threads, which must come in order of time.
//
// Return addresses are never replaced, so a frame may be left without an event: by a longjmp, an
// exception or a switch of stacks. The stack pointer of a later event shows that. Such a frame is
// closed, but remembered, and opened again if it returns after all, on whichever thread.
class ShadowStacks {
 public:
  using ArcKey = std::pair<uint64_t, ProbeId>;  // Return address and callee.
  using IsInside = std::function<bool(ProbeId, RuntimeAddress)>;

  struct Tally {
    std::vector<FunctionTimes> functions;  // By id.
    std::map<ArcKey, int64_t> arc_cycles;
    uint64_t backward_steps = 0;
  };

  class Stack {
   public:
    explicit Stack(OpenCalls calls) : calls_(std::move(calls)) {}

   private:
    friend class ShadowStacks;

    struct Frame {
      uint64_t sp;
      uint64_t return_address;
      int64_t start;
      int64_t trapped_at_start;
      ProbeId function;
    };

    OpenCalls::Moment moment() const { return {active_until_, clock_}; }

    std::vector<Frame> frames_;
    OpenCalls calls_;               // One for each frame.
    std::vector<uint32_t> depths_;  // By id: how many frames each function has open.
    uint64_t number_ = 0;
    uint64_t last_event_ = 0;  // These three are readings of the counter.
    uint64_t counted_until_ = 0;
    uint64_t active_until_ = 0;  // Earlier while the thread waits for us.
    int64_t clock_ = 0;          // The thread's own time, without ours.
    int64_t trapped_ = 0;
    int64_t cost_after_event_ = 0;
    // The part of clock_ with a frame open. Side by side, gcc would add to both with one vector
    // load, which stalls on the separate stores before it.
    int64_t busy_ = 0;
    EventKind last_kind_ = EventKind::Stall;
  };

  ShadowStacks(ProbeCosts costs, IsInside is_inside, CallObserver& observer,
               const CycleClock& clock)
      : costs_(costs), is_inside_(std::move(is_inside)), observer_(observer), clock_(clock) {}

  Stack& add_stack(CallingThread thread);
  void remove_stack(Stack& stack, uint64_t time, bool frames_exit);

  // Replays the first event, and the others up to `until`; gives how many. The target can write to
  // its log, so an event for a function beyond `last_function` is skipped.
  size_t replay(Stack& stack, std::span<const LogEvent> events, uint64_t until,
                size_t last_function);

  // Counts open frames up to `time`, and gives what has been counted since the last call. Time
  // that is not `is_kept` stays lost also to frames that are opened again later.
  Tally take(uint64_t time, bool is_kept);

  // After the last take(): no more events will come.
  void finish();

 private:
  using Frame = Stack::Frame;

  struct Parked {
    Frame frame;
    ProbeId caller;
    uint64_t caller_sp;
    uint64_t batch;  // Frames that were closed together are opened together.
    uint64_t stack_number;
    uint64_t time;
    int64_t clock;
    int64_t busy;
    size_t depth_left;  // Of the stack, if it was a new frame that pushed this one out.
    OpenCalls::Suspended call;
  };

  struct RecentArc {
    uint64_t return_address = 0;
    int64_t* cycles = nullptr;
  };

  void replay(Stack& stack, const LogEvent& event);
  bool replay_leaf(Stack& stack, const LogEvent& entry, const LogEvent& exit);
  void advance(Stack& stack, uint64_t time, int64_t cost);
  void enter(Stack& stack, const LogEvent& event);
  void leave(Stack& stack, const LogEvent& event);
  void leave_out_of_order(Stack& stack, const LogEvent& event);
  void grow_tables_for(Stack& stack, ProbeId function);
  void push(Stack& stack, const Frame& frame);
  void pop(Stack& stack);
  void pop_returned(Stack& stack);
  void count_time(Stack& stack, Frame& frame);
  void park_down_to(Stack& stack, size_t depth, CallEnd end = CallEnd::Inferred,
                    bool is_displaced = false);
  void park_below(Stack& stack, uint64_t sp, CallEnd end = CallEnd::Inferred,
                  bool is_displaced = false);
  void take_from_other_stack(const Stack& taker, uint64_t sp);
  bool reopen(Stack& stack, const LogEvent& event);

  ProbeCosts costs_;
  IsInside is_inside_;
  CallObserver& observer_;
  const CycleClock& clock_;
  std::list<Stack> stacks_;
  std::unordered_map<uint64_t, Parked> parked_;  // By stack pointer.
  uint64_t next_number_ = 1;
  uint64_t discarded_until_ = 0;
  Tally tally_;
  std::vector<RecentArc> recent_arcs_;  // By id.
};

}  // namespace sprof
