#include "profile/timed_calls.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace sprof {

std::vector<Span> kept_calls(const Profile& profile) {
  std::vector<Span> calls;
  calls.reserve(profile.trace.size() + profile.slow_calls.size());
  for (const Span& span : profile.trace) calls.push_back(span);
  for (const SlowCall& call : profile.slow_calls) calls.push_back(call.span);
  std::ranges::sort(calls, {}, [](const Span& span) {
    return std::tuple(span.start, span.thread, -span.duration, span.function);
  });
  calls.erase(std::unique(calls.begin(), calls.end()), calls.end());
  return calls;
}

std::vector<const SlowCall*> slowest_calls(const Profile& profile) {
  std::vector<const SlowCall*> calls;
  calls.reserve(profile.slow_calls.size());
  for (const SlowCall& call : profile.slow_calls) calls.push_back(&call);
  std::ranges::sort(calls, {}, [](const SlowCall* call) {
    return std::tuple(-call->span.duration, call->span.start, call->span.thread);
  });
  return calls;
}

// A call belongs to the one that was open at its start. Ends are less sure, since the probes' own
// cost is taken out of each duration.
std::vector<uint32_t> callers_among(const std::vector<Span>& calls) {
  std::vector<uint32_t> callers(calls.size());
  std::unordered_map<ThreadId, uint32_t> latest;
  for (uint32_t index = 0; index < calls.size(); ++index) {
    const Span& call = calls[index];
    uint32_t caller =
        std::exchange(latest.try_emplace(call.thread, kNoCaller).first->second, index);
    while (caller != kNoCaller && calls[caller].end() <= call.start) caller = callers[caller];
    callers[index] = caller;
  }
  return callers;
}

void trim_slow_calls(Profile& profile) {
  std::ranges::stable_sort(profile.slow_calls, std::greater(),
                           [](const SlowCall& call) { return call.span.duration; });
  std::unordered_map<LocationId, size_t> counts;
  std::unordered_map<LocationId, nanoseconds> longest_dropped;
  std::vector<SlowCall> kept;
  for (SlowCall& call : profile.slow_calls) {
    if (++counts[call.span.function] <= kSlowCallsPerFunction) {
      kept.push_back(std::move(call));
    } else {
      longest_dropped.try_emplace(call.span.function, call.span.duration);
    }
  }
  profile.slow_calls = std::move(kept);
  for (ProbedFunction& function : profile.probed_functions) {
    const auto dropped = longest_dropped.find(function.entry);
    if (!function.timing || dropped == longest_dropped.end()) continue;
    function.timing->complete_from =
        std::max(function.timing->complete_from, dropped->second + nanoseconds(1));
  }
}

void limit_completeness_to_slow_calls(Profile& profile) {
  std::unordered_map<LocationId, std::vector<nanoseconds>> durations;
  for (const SlowCall& call : profile.slow_calls) {
    durations[call.span.function].push_back(call.span.duration);
  }
  for (ProbedFunction& function : profile.probed_functions) {
    if (!function.timing) continue;
    ProbedFunction::Timing& timing = *function.timing;
    std::vector<nanoseconds>& kept = durations[function.entry];
    if (kept.size() >= timing.durations.count()) continue;
    // In a sum, each file gave its own slowest, so only this many are sure to be the slowest of
    // all.
    std::ranges::sort(kept, std::greater());
    const nanoseconds doubtful = kept.empty()
                                     ? timing.durations.max()
                                     : kept[std::min(kept.size(), kSlowCallsPerFunction) - 1];
    timing.complete_from = std::max(timing.complete_from, doubtful + nanoseconds(1));
  }
}

Event part_within(Event event, TimeRange range) {
  if (event.is_wait()) {
    const nanoseconds end = std::min(event.extent().end, range.end);
    event.time = std::max(event.time, range.start);
    event.amount = std::max(end - event.time, nanoseconds(0)).count();
  } else if (event.time < range.start || event.time >= range.end) {
    event.amount = 0;
  } else if (event.measure == kCpuTime) {
    event.amount = std::min(event.amount, (event.time - range.start).count());
  }
  return event;
}

EventIndex::EventIndex(const Profile& profile) : threads_(profile.threads.size()) {
  for (const Event& event : profile.events.sorted()) {
    ThreadEvents& thread = threads_[profile.samples[event.sample].thread];
    const nanoseconds end = event.extent().end;
    thread.latest_end.push_back(thread.events.empty() ? end
                                                      : std::max(end, thread.latest_end.back()));
    thread.events.push_back(event);
  }
}

std::vector<Event> EventIndex::during(ThreadId thread, TimeRange range) const {
  const auto& [events, latest_end] = threads_[thread];
  std::vector<Event> found;
  auto index =
      static_cast<size_t>(std::ranges::lower_bound(latest_end, range.start) - latest_end.begin());
  for (; index < events.size() && events[index].time < range.end; ++index) {
    const Event part = part_within(events[index], range);
    if (part.amount > 0) found.push_back(part);
  }
  return found;
}

}  // namespace sprof
