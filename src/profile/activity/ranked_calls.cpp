#include "profile/activity/ranked_calls.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <span>
#include <tuple>

#include "base/error.hpp"
#include "profile/ranking.hpp"
#include "profile/timed_calls.hpp"

namespace sprof {
namespace {

// In this order a call is followed by those inside it.
auto nesting_order(const Span& call) {
  return std::tuple(call.thread, call.start, -call.duration, call.function);
}

std::vector<CalleeTime> direct_callees(const Span& call, std::span<const Span> following) {
  std::map<LocationId, CalleeTime> sums;
  nanoseconds covered = call.start;
  for (const Span& inner : following) {
    if (inner.thread != call.thread || inner.start >= call.end()) break;
    if (inner.start < covered) continue;
    covered = inner.end();
    CalleeTime& sum = sums[inner.function];
    sum = {inner.function, sum.calls + 1, sum.time + inner.duration};
  }
  std::vector<CalleeTime> callees;
  callees.reserve(sums.size());
  for (const auto& entry : sums) callees.push_back(entry.second);
  return callees;
}

}  // namespace

RankedCalls rank_calls(const Profile& profile, size_t top) {
  std::vector<Span> calls = kept_calls(profile);
  std::ranges::sort(calls, {}, nesting_order);
  std::vector<size_t> order(calls.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t index) { return calls[index].duration; });
  RankedCalls ranked{.omitted = keep_top(order, top)};

  std::map<std::tuple<ThreadId, nanoseconds, LocationId>, const SlowCall*> slow_calls;
  for (const SlowCall& call : profile.slow_calls) {
    slow_calls[{call.span.thread, call.span.start, call.span.function}] = &call;
  }
  const bool is_trace_whole = calls_are_complete_from(profile).count() == 0;
  for (const size_t index : order) {
    const Span& call = calls[index];
    const auto slow = slow_calls.find({call.thread, call.start, call.function});
    if (slow != slow_calls.end()) {
      ranked.calls.push_back({*slow->second});
    } else {
      ranked.calls.push_back(
          {{call, direct_callees(call, std::span(calls).subspan(index + 1))}, is_trace_whole});
    }
    std::ranges::stable_sort(ranked.calls.back().callees, std::greater(), &CalleeTime::time);
  }
  return ranked;
}

nanoseconds calls_are_complete_from(const Profile& profile) {
  nanoseconds length{};
  for (const ProbedFunction& function : profile.probed_functions) {
    if (function.timing) length = std::max(length, function.timing->complete_from);
  }
  return length;
}

void require_kept_calls(const Profile& profile) {
  if (!profile.slow_calls.empty() || !profile.trace.empty()) return;
  const auto is_timed = [](const ProbedFunction& function) { return function.timing.has_value(); };
  if (std::ranges::none_of(profile.probed_functions, is_timed)) {
    throw Error(
        "--slowest lists timed calls, and this profile has none; record with --time FUNCTION");
  }
  if (!profile.recording.has_times) {
    throw Error(
        "--slowest lists single calls, and this profile has only their totals, as an older sprof "
        "wrote them; record again with --time FUNCTION");
  }
}

}  // namespace sprof
