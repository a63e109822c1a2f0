#include "probes/runtime/timing/open_calls.hpp"

#include <algorithm>
#include <utility>

namespace sprof {

namespace {

// Calls must nest, so time may not go back by the little that the clock's line moves, or that is
// taken off for a probe. A larger step is the counter's own, and is followed.
Instant not_before(Instant latest, Instant time) {
  constexpr std::chrono::microseconds kLargestCorrection(50);
  return time > latest || latest - time > kLargestCorrection ? time : latest;
}

}  // namespace

Instant OpenCalls::time_of(uint64_t cycles) {
  return latest_ = not_before(latest_, clock_.time_of(cycles));
}

[[gnu::flatten]] void OpenCalls::enter(ProbeId function, Moment moment) {
  const Instant start = time_of(moment.cycles);
  calls_.push_back(
      {function, static_cast<uint32_t>(callees_.size()), start, start, moment.own_cycles, start});
}

[[gnu::flatten]] void OpenCalls::leave(Moment moment) {
  close(moment, CallEnd::Returned);
}

[[gnu::noinline, gnu::flatten]] void OpenCalls::report_leaves() {
  const auto calls = std::span(leaf_calls_).first(std::exchange(leaf_count_, 0));
  const CycleClock clock = clock_;  // Copies stay in registers.
  Instant latest = latest_;
  nanoseconds total{};
  for (size_t index = 0; index < calls.size(); ++index) {
    const auto [entered, left] = leaves_[index];
    const Instant start = not_before(latest, clock.time_of(entered));
    const nanoseconds duration = std::max(clock.time_of(left) - start, nanoseconds(0));
    calls[index] = {start, duration};
    latest = start + duration;
    total += duration;
  }
  latest_ = latest;
  observer_.on_leaf_calls(thread_, leaf_function_, calls);
  credit({leaf_function_, calls.size(), total});
}

OpenCalls::Suspended OpenCalls::suspend(Moment moment, CallEnd end) {
  const Call& call = calls_.back();
  Suspended suspended{call.function,
                      call.start,
                      time_of(moment.cycles),
                      {callees_.begin() + call.first_callee, callees_.end()}};
  suspended.draft = close(moment, end);
  return suspended;
}

void OpenCalls::resume(const Suspended& call, Moment moment, bool keeps_caller) {
  enter(call.function, moment);
  Call& resumed = calls_.back();
  resumed.start = call.start;
  resumed.draft = call.draft;
  resumed.is_counted = true;
  if (keeps_caller) resumed.credited_until = call.end;
  for (const CalleeTotal& callee : call.callees) credit(callee);
}

TimedCall OpenCalls::describe(const Call& call, Instant time, int64_t own_cycles,
                              CallEnd end) const {
  const nanoseconds duration = std::max(time - call.start, nanoseconds(0));
  const nanoseconds overhead =
      time - call.running_since - clock_.duration_of(own_cycles - call.own_cycles);
  return {thread_,    call.function, end,
          call.start, duration,      std::clamp(overhead, nanoseconds(0), duration)};
}

CallObserver::DraftId OpenCalls::close(Moment moment, CallEnd end) {
  const Call& call = calls_.back();
  const Instant time = time_of(moment.cycles);
  TimedCall report = describe(call, time, moment.own_cycles, end);
  report.callees = std::span(callees_).subspan(call.first_callee);
  const CallObserver::DraftId draft = observer_.on_call(report, call.draft);
  while (callees_.size() > call.first_callee) {
    last_entry_[callees_.back().function] = previous_entry_.back();
    callees_.pop_back();
    previous_entry_.pop_back();
  }
  const CalleeTotal total{call.function, call.is_counted ? 0U : 1U,
                          std::max(time - call.credited_until, nanoseconds(0))};
  calls_.pop_back();
  credit(total);
  return draft;
}

void OpenCalls::credit(const CalleeTotal& callee) {
  if (calls_.empty() || (callee.calls == 0 && callee.time == nanoseconds(0))) return;
  if (callee.function >= last_entry_.size()) last_entry_.resize(callee.function + 1, kNoEntry);
  uint32_t& entry = last_entry_[callee.function];
  if (entry == kNoEntry || entry < calls_.back().first_callee) {
    previous_entry_.push_back(std::exchange(entry, static_cast<uint32_t>(callees_.size())));
    callees_.push_back(callee);
    return;
  }
  callees_[entry].calls += callee.calls;
  callees_[entry].time += callee.time;
}

void OpenCalls::report_drafts(Moment moment) {
  // Not through time_of(): events from before this moment may still be on their way.
  const Instant time = std::max(clock_.time_of(moment.cycles), latest_);
  auto callees_end = callees_.end();
  const Call* inner = nullptr;
  std::vector<CalleeTotal> callees;
  for (auto call = calls_.rbegin(); call != calls_.rend(); inner = &*call++) {
    callees.assign(callees_.begin() + call->first_callee, callees_end);
    callees_end = callees_.begin() + call->first_callee;
    if (inner != nullptr) {
      auto total = std::ranges::find(callees, inner->function, &CalleeTotal::function);
      if (total == callees.end()) total = callees.insert(total, {inner->function});
      total->calls += inner->is_counted ? 0 : 1;
      total->time += std::max(time - inner->credited_until, nanoseconds(0));
    }
    TimedCall report = describe(*call, time, moment.own_cycles, CallEnd::Open);
    report.callees = callees;
    call->draft = observer_.on_call(report, call->draft);
  }
}

void OpenCalls::confirm_drafts() {
  for (Call& call : calls_) observer_.confirm(std::exchange(call.draft, CallObserver::kNoDraft));
}

}  // namespace sprof
