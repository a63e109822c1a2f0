#include "probes/runtime/timing/shadow_stacks.hpp"

#include <algorithm>
#include <utility>

namespace sprof {
namespace {

constexpr size_t kNotDisplaced = SIZE_MAX;

}  // namespace

FunctionTimes& FunctionTimes::operator+=(const FunctionTimes& other) {
  exits += other.exits;
  calls_out += other.calls_out;
  returns_in += other.returns_in;
  total += other.total;
  self += other.self;
  in_breakpoints += other.in_breakpoints;
  return *this;
}

ShadowStacks::Stack& ShadowStacks::add_stack(CallingThread thread) {
  Stack& stack = stacks_.emplace_back(OpenCalls(observer_, clock_, thread));
  stack.number_ = next_number_++;
  return stack;
}

void ShadowStacks::remove_stack(Stack& stack, uint64_t time, bool frames_exit) {
  advance(stack, time, 0);
  // They are parked, since a coroutine may outlive the thread that last ran it.
  if (frames_exit) park_down_to(stack, 0, CallEnd::Open);
  stack.calls_.report_drafts(stack.moment());
  stack.calls_.confirm_drafts();
  observer_.on_thread_end(stack.calls_.thread());
  for (; !stack.frames_.empty(); stack.frames_.pop_back()) {
    Frame& frame = stack.frames_.back();
    if (--stack.depths_[frame.function] == 0) count_time(stack, frame);
  }
  stacks_.remove_if([&](const Stack& each) { return &each == &stack; });
}

// This must keep up with a thread that does nothing but call, so all but the rare paths is inlined.
[[gnu::flatten]] size_t ShadowStacks::replay(Stack& stack, std::span<const LogEvent> events,
                                             uint64_t until, size_t last_function) {
  constexpr size_t kLookAhead = 32;  // The events are still in the writer's cache.
  size_t count = 0;
  do {
    __builtin_prefetch(&events[std::min(count + kLookAhead, events.size() - 1)]);
    const LogEvent event = events[count];
    const bool has_next = count + 1 < events.size() && events[count + 1].time <= until;
    if (has_next && replay_leaf(stack, event, events[count + 1])) {
      ++count;
    } else if (event.function() <= last_function) {
      stack.calls_.flush_leaves();
      replay(stack, event);
    }
  } while (++count < events.size() && events[count].time <= until);
  stack.calls_.flush_leaves();
  return count;
}

// The commonest case needs no frame: an entry and its exit, from the same call site as last time.
bool ShadowStacks::replay_leaf(Stack& stack, const LogEvent& entry, const LogEvent& exit) {
  const ProbeId id = entry.function();
  const uint64_t left_at = exit.time;
  if (entry.kind() != EventKind::Enter || exit.kind() != EventKind::Exit || exit.sp != entry.sp ||
      entry.time <= stack.last_event_ || left_at < entry.time || id >= stack.depths_.size() ||
      stack.depths_[id] != 0 || (!stack.frames_.empty() && stack.frames_.back().sp <= entry.sp)) {
    return false;
  }
  const RecentArc arc = recent_arcs_[id];
  if (arc.cycles == nullptr || arc.return_address != entry.word) return false;
  advance(stack, entry.time, costs_.outside / 2 + stack.cost_after_event_);
  const int64_t cycles = static_cast<int64_t>(left_at - entry.time) - costs_.inside;
  FunctionTimes& times = tally_.functions[id];
  ++times.exits;
  times.total += cycles;
  times.self += cycles;
  *arc.cycles += cycles;
  stack.clock_ += cycles;
  stack.busy_ += cycles;
  if (!stack.frames_.empty()) {
    FunctionTimes& caller = tally_.functions[stack.frames_.back().function];
    ++caller.calls_out;
    ++caller.returns_in;
  }
  stack.calls_.add_leaf(id, entry.time, left_at - static_cast<uint64_t>(costs_.inside));
  stack.active_until_ = stack.counted_until_ = stack.last_event_ = left_at;
  stack.cost_after_event_ = (costs_.outside + 1) / 2;
  stack.last_kind_ = EventKind::Exit;
  return true;
}

void ShadowStacks::replay(Stack& stack, const LogEvent& event) {
  const EventKind kind = event.kind();
  const bool is_ours = kind == EventKind::Stall || kind == EventKind::Breakpoint;
  if (event.time < stack.last_event_) {
    // The counters of two processors disagree. The start of a breakpoint is only estimated.
    if (!is_ours) {
      ++tally_.backward_steps;
      stack.counted_until_ = stack.last_event_ = event.time;
    }
  } else {
    stack.last_event_ = event.time;
  }
  if (stack.active_until_ == 0) stack.active_until_ = event.time;  // A new thread starts stalled.
  const bool is_entry = kind == EventKind::Enter;
  const int64_t before = is_ours ? 0 : (is_entry ? costs_.outside : costs_.inside) / 2;
  const bool went_back = stack.counted_until_ == event.time;
  advance(stack, stack.last_event_, went_back ? 0 : before + stack.cost_after_event_);
  stack.cost_after_event_ = is_ours ? 0 : ((is_entry ? costs_.inside : costs_.outside) + 1) / 2;
  stack.last_kind_ = kind;

  switch (kind) {
    case EventKind::Enter: enter(stack, event); break;
    case EventKind::Exit:
    case EventKind::IndirectJump: leave(stack, event); break;
    case EventKind::Unwind:
      // A jump down the address space goes to another stack, as from an alternate signal stack.
      event.word < event.sp ? park_down_to(stack, 0, CallEnd::Unwound)
                            : park_below(stack, event.word, CallEnd::Unwound);
      break;
    case EventKind::Breakpoint:
      if (event.word == 0) break;
      stack.cost_after_event_ = static_cast<int64_t>(event.word);
      stack.trapped_ += stack.cost_after_event_;
      stack.last_kind_ = EventKind::Exit;
      break;
    case EventKind::Stall:
    case EventKind::EndOfLog: break;
  }
}

void ShadowStacks::advance(Stack& stack, uint64_t time, int64_t cost) {
  const auto elapsed = static_cast<int64_t>(time - std::exchange(stack.counted_until_, time));
  if (stack.last_kind_ == EventKind::Breakpoint) stack.trapped_ += elapsed;
  if (stack.last_kind_ == EventKind::Breakpoint || stack.last_kind_ == EventKind::Stall) return;
  stack.active_until_ = time;
  // Not clamped at zero: the cost is an average, and its errors must be free to cancel.
  stack.clock_ += elapsed - cost;
  if (stack.frames_.empty()) return;
  stack.busy_ += elapsed - cost;
  tally_.functions[stack.frames_.back().function].self += elapsed - cost;
}

void ShadowStacks::enter(Stack& stack, const LogEvent& event) {
  if (!stack.frames_.empty() && stack.frames_.back().sp <= event.sp) {
    park_below(stack, event.sp + 1, CallEnd::Inferred, true);
  }
  if (!stack.frames_.empty()) ++tally_.functions[stack.frames_.back().function].calls_out;
  push(stack, {event.sp, event.word, stack.clock_, stack.trapped_, event.function()});
  stack.calls_.enter(event.function(), {event.time, stack.clock_});
}

void ShadowStacks::leave(Stack& stack, const LogEvent& event) {
  if (event.kind() == EventKind::IndirectJump &&
      is_inside_(event.function(), RuntimeAddress(event.word))) {
    return;
  }
  if (!stack.frames_.empty() && stack.frames_.back().sp == event.sp) return pop_returned(stack);
  leave_out_of_order(stack, LogEvent(event));
}

[[gnu::noinline]] void ShadowStacks::leave_out_of_order(Stack& stack, const LogEvent& event) {
  auto& frames = stack.frames_;
  const auto own = std::partition_point(frames.begin(), frames.end(),
                                        [&](const Frame& frame) { return frame.sp > event.sp; });
  if (own != frames.end() && own->sp == event.sp) {
    park_below(stack, event.sp);
    return pop_returned(stack);
  }
  take_from_other_stack(stack, event.sp);
  if (reopen(stack, event)) return pop_returned(stack);
  park_below(stack, event.sp);  // It was entered before the probes were there.
}

[[gnu::noinline]] void ShadowStacks::grow_tables_for(Stack& stack, ProbeId function) {
  stack.depths_.resize(function + 1);
  tally_.functions.resize(std::max(tally_.functions.size(), stack.depths_.size()));
  recent_arcs_.resize(tally_.functions.size());
}

void ShadowStacks::push(Stack& stack, const Frame& frame) {
  if (frame.function >= stack.depths_.size()) grow_tables_for(stack, frame.function);
  ++stack.depths_[frame.function];
  stack.frames_.push_back(frame);
}

void ShadowStacks::pop(Stack& stack) {
  Frame& frame = stack.frames_.back();
  ++tally_.functions[frame.function].exits;
  if (--stack.depths_[frame.function] == 0) count_time(stack, frame);
  stack.frames_.pop_back();
  if (!stack.frames_.empty()) ++tally_.functions[stack.frames_.back().function].returns_in;
}

void ShadowStacks::pop_returned(Stack& stack) {
  stack.calls_.leave({stack.active_until_ - static_cast<uint64_t>(costs_.inside), stack.clock_});
  pop(stack);
}

// Only for a function's outermost frame, which holds the time of the others.
void ShadowStacks::count_time(Stack& stack, Frame& frame) {
  const int64_t cycles = stack.clock_ - std::exchange(frame.start, stack.clock_);
  FunctionTimes& times = tally_.functions[frame.function];
  times.total += cycles;
  times.in_breakpoints += stack.trapped_ - std::exchange(frame.trapped_at_start, stack.trapped_);
  RecentArc& arc = recent_arcs_[frame.function];
  if (arc.cycles == nullptr || arc.return_address != frame.return_address) {
    arc = {frame.return_address, &tally_.arc_cycles[{frame.return_address, frame.function}]};
  }
  *arc.cycles += cycles;
}

[[gnu::noinline]] void ShadowStacks::park_down_to(Stack& stack, size_t depth, CallEnd end,
                                                  bool is_displaced) {
  const uint64_t batch = next_number_++;
  auto& frames = stack.frames_;
  while (frames.size() > depth) {
    const Frame frame = frames.back();
    pop(stack);
    const Frame caller = frames.empty() ? Frame{} : frames.back();
    Parked& parked = parked_[frame.sp];
    observer_.confirm(parked.call.draft);  // Its place on the stack has been used again.
    parked = {frame,
              caller.function,
              caller.sp,
              batch,
              stack.number_,
              stack.counted_until_,
              stack.clock_,
              stack.busy_,
              is_displaced ? depth : kNotDisplaced,
              stack.calls_.suspend(stack.moment(), end)};
  }
}

void ShadowStacks::park_below(Stack& stack, uint64_t sp, CallEnd end, bool is_displaced) {
  size_t depth = stack.frames_.size();
  while (depth > 0 && stack.frames_[depth - 1].sp < sp) --depth;
  park_down_to(stack, depth, end, is_displaced);
}

// A coroutine has moved here from a thread that has had no event since it let it go.
void ShadowStacks::take_from_other_stack(const Stack& taker, uint64_t sp) {
  constexpr uint64_t kLargestFrame = 1 << 16;
  for (Stack& other : stacks_) {
    const auto& frames = other.frames_;
    if (&other == &taker || frames.empty() || frames.back().sp > sp) continue;
    auto own = std::partition_point(frames.begin(), frames.end(),
                                    [&](const Frame& frame) { return frame.sp > sp; });
    if (own->sp != sp) continue;
    while (own != frames.begin() && own[-1].sp - own->sp < kLargestFrame) --own;
    return park_down_to(other, static_cast<size_t>(own - frames.begin()));
  }
}

bool ShadowStacks::reopen(Stack& stack, const LogEvent& event) {
  auto found = parked_.find(event.sp);
  if (found == parked_.end()) return false;
  const Parked leaf = found->second;
  if (event.kind() == EventKind::Exit ? leaf.frame.return_address != event.word
                                      : leaf.frame.function != event.function()) {
    return false;
  }
  std::vector<Parked> chain;
  while (found != parked_.end() && found->second.batch == leaf.batch) {
    chain.push_back(found->second);
    parked_.erase(found);
    found = parked_.find(chain.back().caller_sp);
  }
  const bool is_same_thread = leaf.stack_number == stack.number_;
  if (is_same_thread) park_down_to(stack, leaf.depth_left);
  park_below(stack, chain.back().frame.sp + 1);

  // The frames were open all along, as they would be during a sleep.
  const uint64_t since = std::min(std::max(leaf.time, discarded_until_), event.time);
  auto away = static_cast<int64_t>(event.time - since);
  if (is_same_thread) away = std::min(away, stack.clock_ - leaf.clock);
  std::reverse(chain.begin(), chain.end());
  for (const Parked& parked : chain) {
    Frame frame = parked.frame;
    frame.start = stack.clock_ - away;
    frame.trapped_at_start = stack.trapped_;
    push(stack, frame);
    stack.calls_.resume(parked.call, stack.moment(), &parked != &chain.front());
    --tally_.functions[frame.function].exits;
    if (parked.caller != 0) --tally_.functions[parked.caller].returns_in;
  }
  const int64_t unclaimed = is_same_thread ? away - (stack.busy_ - leaf.busy) : 0;
  if (unclaimed > 0) {
    tally_.functions[leaf.frame.function].self += unclaimed;
    stack.busy_ += unclaimed;
  }
  return true;
}

ShadowStacks::Tally ShadowStacks::take(uint64_t time, bool is_kept) {
  for (Stack& stack : stacks_) {
    advance(stack, time, 0);
    stack.calls_.report_drafts(stack.moment());
    std::vector<bool> is_counted(stack.depths_.size());
    for (Frame& frame : stack.frames_) {
      if (!is_counted[frame.function]) count_time(stack, frame);
      is_counted[frame.function] = true;
    }
  }
  if (!is_kept) discarded_until_ = time;
  std::fill(recent_arcs_.begin(), recent_arcs_.end(), RecentArc{});
  return std::exchange(tally_, {std::vector<FunctionTimes>(tally_.functions.size())});
}

void ShadowStacks::finish() {
  for (const auto& [sp, parked] : parked_) observer_.confirm(parked.call.draft);
  parked_.clear();
  for (Stack& stack : stacks_) {
    stack.calls_.confirm_drafts();
    observer_.on_thread_end(stack.calls_.thread());
  }
}

}  // namespace sprof
