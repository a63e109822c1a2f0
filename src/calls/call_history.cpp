#include "calls/call_history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

namespace sprof {
namespace {

constexpr std::chrono::microseconds kLeastOverhead(1);

// Less would not change how a reader sees the call.
bool is_notable(nanoseconds overhead, nanoseconds duration) {
  return overhead > duration / 20;
}

}  // namespace

CallHistory::CallHistory(const ProbeCatalog& catalog, ProfileBuilder& live, ThreadNamer name_thread,
                         std::optional<TraceSettings> trace)
    : catalog_(catalog), live_(live), name_thread_(std::move(name_thread)), trace_(trace) {
  clear();
}

void CallHistory::clear() {
  totals_ = {};
  if (trace_) totals_.trace.emplace(*trace_);
  threads_.clear();
  latest_thread_ = nullptr;
  drafts_.clear();
}

LocationId CallHistory::entry_of(ProbeId function) {
  if (function >= totals_.functions.size()) totals_.functions.resize(function + 1);
  std::optional<LocationId>& entry = totals_.functions[function].entry;
  if (!entry) {
    const CountedFunction& counted = catalog_.functions[function - 1];
    entry = live_.location(counted.module, counted.address);
  }
  return *entry;
}

CallHistory::ThreadState& CallHistory::state_of(CallingThread thread) {
  if (latest_thread_ == nullptr || latest_thread_->first != thread) {
    const auto [state, is_new] = threads_.try_emplace(thread);
    if (is_new) state->second.id = name_thread_(thread);
    latest_thread_ = &*state;
  }
  return latest_thread_->second;
}

void CallHistory::on_thread_end(CallingThread thread) {
  latest_thread_ = nullptr;
  threads_.erase(thread);
}

// This must keep up with a thread that does nothing but call, so all but the rare paths is inlined.
[[gnu::flatten]] CallObserver::DraftId CallHistory::on_call(const TimedCall& call,
                                                            DraftId replaced) {
  // The target can write to its log, and so make up a function 0.
  if (!catalog_.is_recording || call.function == 0) {
    if (call.end != CallEnd::Returned) return replaced;
    confirm(replaced);  // It stays as it was when the pause began.
    return kNoDraft;
  }
  if (replaced != kNoDraft) drafts_.erase(replaced);
  ThreadState& thread = state_of(call.thread);
  const Span span{live_.since_start(call.start), call.duration, thread.id, entry_of(call.function)};
  if (call.end != CallEnd::Returned) return add_draft(call, span, thread.recent);
  add_returned(call, span, thread.recent);
  return kNoDraft;
}

[[gnu::noinline]] std::vector<CalleeTime> CallHistory::callees_of(const TimedCall& call) {
  std::vector<CalleeTime> callees;
  for (const CalleeTotal& callee : call.callees) {
    if (callee.function != 0)
      callees.push_back({entry_of(callee.function), callee.calls, callee.time});
  }
  if (call.overhead > kLeastOverhead && is_notable(call.overhead, call.duration)) {
    callees.push_back({live_.marker(Marker::OwnWork), 0, call.overhead});
  }
  return callees;
}

// This runs for every call, so it builds nothing that is not going to be kept.
void CallHistory::add_returned(const TimedCall& call, const Span& span, RecentCalls& recent) {
  Function& function = totals_.functions[call.function];
  function.durations.add(call.duration);
  function.total += call.duration;
  function.overhead += call.overhead;
  if (function.slowest.admits(call.duration)) {
    SlowCall slow{span, callees_of(call)};  // This may move the functions.
    totals_.functions[call.function].slowest.add(std::move(slow));
  }
  if (trace_) add_to_trace(span, recent);
}

[[gnu::flatten]] void CallHistory::on_leaf_calls(CallingThread thread, ProbeId function,
                                                 std::span<const LeafCall> calls) {
  if (!catalog_.is_recording || function == 0) return;
  ThreadState& state = state_of(thread);
  const LocationId entry = entry_of(function);
  const auto span_of = [&](const LeafCall& call) {
    return Span{live_.since_start(call.start), call.duration, state.id, entry};
  };
  Function& totals = totals_.functions[function];
  for (const LeafCall& call : calls) {
    totals.durations.add(call.duration);
    totals.total += call.duration;
    if (totals.slowest.admits(call.duration)) totals.slowest.add({span_of(call)});
  }
  if (!trace_) return;
  for (const LeafCall& call : calls) add_to_trace(span_of(call), state.recent);
}

void CallHistory::add_to_trace(const Span& span, RecentCalls& recent) {
  if (is_short(span)) return recent.add_short(span);
  ChunkedList<Span>& trace = live_.profile().trace;
  if (trace_->slower_than) totals_.trace->add(trace, recent.add_slow(span));
  totals_.trace->add(trace, span);
}

[[gnu::noinline]] CallObserver::DraftId CallHistory::add_draft(const TimedCall& call,
                                                               const Span& span,
                                                               RecentCalls& recent) {
  Draft draft{call.function, call.end, call.overhead, {span, callees_of(call)}};
  draft.call.span.is_open = call.end == CallEnd::Open;
  if (is_short(span)) {
    if (call.end != CallEnd::Open) recent.add_short(span);
  } else if (trace_ && trace_->slower_than) {
    draft.inner = recent.add_slow(span);
  }
  drafts_.emplace_hint(drafts_.end(), ++last_draft_, std::move(draft));
  return last_draft_;
}

[[gnu::noinline]] void CallHistory::confirm(DraftId draft) {
  const auto entry = drafts_.extract(draft);
  if (entry) commit(entry.mapped(), totals_, live_.profile().trace);
}

void CallHistory::commit(const Draft& draft, Totals& totals, ChunkedList<Span>& trace) const {
  const Span& span = draft.call.span;
  Function& function = totals.functions[draft.function];
  if (draft.end == CallEnd::Open) {
    ++totals.open_calls;
  } else {
    function.durations.add(span.duration);
    function.total += span.duration;
    function.overhead += draft.overhead;
  }
  if (draft.end == CallEnd::Inferred) ++totals.inferred_ends;
  if (function.slowest.admits(span.duration)) function.slowest.add(draft.call);
  if (!trace_ || is_short(span)) return;
  totals.trace->add(trace, draft.inner);
  totals.trace->add(trace, span);
}

void CallHistory::contribute(Profile& profile) const {
  Totals totals = totals_;
  for (const auto& [id, draft] : drafts_) commit(draft, totals, profile.trace);
  describe(totals, profile.recording.notes);

  std::unordered_map<LocationId, Function*> by_entry;
  for (Function& function : totals.functions) {
    if (function.entry) by_entry[*function.entry] = &function;
  }
  const auto traced_from = totals.trace ? totals.trace->complete_from() : std::nullopt;
  for (ProbedFunction& probed : profile.probed_functions) {
    const auto found = by_entry.find(probed.entry);
    if (!probed.timing || found == by_entry.end()) continue;
    Function& function = *found->second;
    probed.timing->durations = std::move(function.durations);
    probed.timing->complete_from =
        std::min(function.slowest.complete_from(), traced_from.value_or(nanoseconds::max()));
    std::ranges::move(function.slowest.take(), std::back_inserter(profile.slow_calls));
  }
}

void CallHistory::describe(const Totals& totals, std::vector<std::string>& notes) {
  if (totals.trace) totals.trace->describe(notes);
  if (totals.open_calls != 0) {
    notes.push_back(fmt::format(
        "{} of the timed calls had not returned; percentiles leave those out", totals.open_calls));
  }
  if (totals.inferred_ends != 0) {
    notes.push_back(
        fmt::format("{} of the timed calls left without a return that sprof saw, and are timed "
                    "until their thread's next timed entry or exit",
                    totals.inferred_ends));
  }
  const auto inflated = std::ranges::count_if(totals.functions, [](const Function& function) {
    return is_notable(function.overhead, function.total);
  });
  if (inflated != 0) {
    notes.push_back(
        fmt::format("percentiles and single calls include the probes of timed callees, which add "
                    "over 5% in {} of the functions; totals do not",
                    inflated));
  }
}

}  // namespace sprof
