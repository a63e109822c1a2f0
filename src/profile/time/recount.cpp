#include "profile/time/recount.hpp"

#include <algorithm>
#include <set>
#include <tuple>
#include <unordered_map>

#include "profile/limits.hpp"
#include "profile/timed_calls.hpp"

namespace sprof {
namespace {

// Indexes into `calls`.
std::vector<uint32_t> choose_slowest(const std::vector<Span>& calls,
                                     std::optional<nanoseconds> slower_than) {
  std::unordered_map<LocationId, std::vector<uint32_t>> by_function;
  for (uint32_t index = 0; index < calls.size(); ++index) {
    if (calls[index].duration >= slower_than) by_function[calls[index].function].push_back(index);
  }
  std::vector<uint32_t> chosen;
  for (auto& [function, indexes] : by_function) {
    if (!slower_than && indexes.size() > kSlowCallsPerFunction) {
      std::ranges::nth_element(indexes, indexes.begin() + kSlowCallsPerFunction, std::greater(),
                               [&](uint32_t index) { return calls[index].duration; });
      indexes.resize(kSlowCallsPerFunction);
    }
    chosen.insert(chosen.end(), indexes.begin(), indexes.end());
  }
  return chosen;
}

struct CallSums {
  ProbedFunction::Timing timing;
  nanoseconds total{};
  nanoseconds self{};
};

}  // namespace

void add_slowest_of(const std::vector<Span>& calls, std::optional<nanoseconds> slower_than,
                    Profile& profile) {
  if (profile.trace.empty()) return;
  const auto key_of = [](const Span& span) {
    return std::tuple(span.start, span.duration, span.thread, span.function);
  };
  std::set<decltype(key_of({}))> known;
  for (const SlowCall& call : profile.slow_calls) known.insert(key_of(call.span));
  std::unordered_map<uint32_t, size_t> added;
  for (const uint32_t index : choose_slowest(calls, slower_than)) {
    if (known.contains(key_of(calls[index]))) continue;
    added[index] = profile.slow_calls.size();
    profile.slow_calls.push_back({calls[index]});
  }
  const std::vector<uint32_t> callers = callers_among(calls);
  for (uint32_t index = 0; index < calls.size(); ++index) {
    const auto caller = added.find(callers[index]);
    if (caller == added.end()) continue;
    std::vector<CalleeTime>& callees = profile.slow_calls[caller->second].callees;
    auto callee = std::ranges::find(callees, calls[index].function, &CalleeTime::function);
    if (callee == callees.end()) callee = callees.insert(callee, {calls[index].function});
    callee->calls += 1;
    callee->time += calls[index].duration;
  }
}

void recount_calls(const std::vector<Span>& calls, TimeRange range, Profile& profile) {
  const auto counts = [&](const Span& call) {
    return !call.is_open && call.start >= range.start && call.end() <= range.end;
  };
  const std::vector<uint32_t> callers = callers_among(calls);
  std::unordered_map<LocationId, CallSums> sums;
  std::unordered_map<uint64_t, nanoseconds> outermost_end;  // By thread and function.
  for (uint32_t index = 0; index < calls.size(); ++index) {
    const Span& call = calls[index];
    if (!counts(call)) continue;
    CallSums& sum = sums[call.function];
    sum.timing.exits += 1;
    sum.timing.durations.add(call.duration);
    sum.self += call.duration;
    // Time in a recursive call is already part of the outer one's.
    nanoseconds& end =
        outermost_end.try_emplace(uint64_t{call.thread} << 32 | call.function, call.start)
            .first->second;
    if (call.start >= end) {
      sum.total += call.duration;
      end = call.end();
    }
    if (callers[index] == kNoCaller || !counts(calls[callers[index]])) continue;
    CallSums& caller = sums[calls[callers[index]].function];
    caller.self -= call.duration;
    caller.timing.calls_out += 1;
    caller.timing.returns_in += 1;
  }

  const auto cycles = [&](nanoseconds time) {
    const double seconds = std::chrono::duration<double>(time).count();
    return static_cast<uint64_t>(
        std::clamp(seconds * profile.recording.cycles_per_second, 0.0, double(kMaxSum)));
  };
  std::erase_if(profile.probed_functions, [](const ProbedFunction& each) { return !each.timing; });
  for (ProbedFunction& function : profile.probed_functions) {
    // A sum lists a function once for each set of labels, and the first gets all of its calls.
    CallSums sum = std::exchange(sums[function.entry], {});
    sum.timing.is_estimate = function.timing && function.timing->is_estimate;
    sum.timing.total_cycles = cycles(sum.total);
    sum.timing.self_cycles = cycles(std::min(sum.self, sum.total));
    function.calls = sum.timing.exits;
    function.timing = std::move(sum.timing);
  }
}

}  // namespace sprof
