#include "profile/time/timeline_sum.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "profile/limits.hpp"
#include "profile/timed_calls.hpp"

namespace sprof {
namespace {

// sprof-files(5) states these.
constexpr size_t kMostTracedCallsInSum = 10'000'000;
constexpr size_t kMostSlowCallsInSum = 1'000'000;

// Each file has read the two clocks for itself.
constexpr std::chrono::microseconds kClockDisagreement(200);

// A call that was open when one file was written is in the next again, and longer.
class OpenCalls {
 public:
  explicit OpenCalls(const Profile& sum) {
    const auto for_each_call = [&](auto visit) {
      for (const Span& span : sum.trace) visit(span);
      for (const SlowCall& call : sum.slow_calls) visit(call.span);
    };
    for_each_call([&](const Span& span) {
      if (span.is_open) is_outdated_.emplace(key_of(span, span.start, span.duration), false);
    });
    if (!is_outdated_.empty()) for_each_call([&](const Span& span) { outdate_by(span); });
  }

  bool is_outdated(const Span& span) const {
    return span.is_open && is_outdated_.at(key_of(span, span.start, span.duration));
  }

 private:
  using Key = std::tuple<ThreadId, LocationId, nanoseconds, nanoseconds>;

  static Key key_of(const Span& span, nanoseconds start, nanoseconds duration) {
    return {span.thread, span.function, start, duration};
  }

  void outdate_by(const Span& later) {
    // Open calls of one file all end together, though one may be inside another.
    const nanoseconds end = later.end() - (later.is_open ? kClockDisagreement : nanoseconds(0));
    const Key last = key_of(later, later.start + kClockDisagreement, nanoseconds::max());
    for (auto open = is_outdated_.lower_bound(key_of(later, later.start - kClockDisagreement, {}));
         open != is_outdated_.end() && open->first <= last; ++open) {
      const auto& [thread, function, start, duration] = open->first;
      open->second |= start + duration < end;
    }
  }

  std::map<Key, bool> is_outdated_;
};

void finish_calls(Profile& sum, nanoseconds shift) {
  const OpenCalls open_calls(sum);
  std::erase_if(sum.slow_calls,
                [&](const SlowCall& call) { return open_calls.is_outdated(call.span); });
  for (SlowCall& call : sum.slow_calls) call.span.start += shift;
  for (ChunkedList<Span> old = std::exchange(sum.trace, {}); !old.empty();) {
    const ChunkedList<Span>::Chunk chunk = old.drop_oldest_chunk();
    for (Span span : *chunk) {
      if (open_calls.is_outdated(span)) continue;
      span.start += shift;
      sum.trace.push_back(span);
    }
  }
}

// The files of --every hold consecutive parts of one gauge.
void join_gauges(Profile& sum, nanoseconds shift) {
  std::map<std::tuple<std::string, std::string, int, LabelSetId>, size_t> latest;
  std::erase_if(sum.gauges, [](const Gauge& gauge) { return gauge.points.empty(); });
  std::ranges::stable_sort(sum.gauges, {}, [](const Gauge& gauge) { return gauge.points[0].time; });
  for (Gauge& gauge : std::exchange(sum.gauges, {})) {
    for (Gauge::Point& point : gauge.points) point.time += shift;
    const auto [entry, is_new] =
        latest.try_emplace({gauge.name, gauge.unit, gauge.pid, gauge.labels}, sum.gauges.size());
    if (is_new ||
        sum.gauges[entry->second].points.back().time > gauge.points[0].time + kClockDisagreement) {
      entry->second = sum.gauges.size();
      sum.gauges.push_back(std::move(gauge));
      continue;
    }
    std::vector<Gauge::Point>& points = sum.gauges[entry->second].points;
    for (const Gauge::Point& point : gauge.points) {
      points.push_back({std::max(point.time, points.back().time), point.value});
    }
  }
}

}  // namespace

void TimelineSum::count(int64_t amount) {
  if (amount > kMaxSum - amounts_) throw Error("the profiles' times add up to more than 2^62");
  amounts_ += amount;
}

void TimelineSum::add(const Profile& profile, const SumIds& ids, Profile& sum) {
  const Recording& recording = profile.recording;
  if (profiles_++ == 0) origin_ = recording.start;
  int64_t distance = 0;
  if (!recording.has_times ||
      __builtin_sub_overflow(nanoseconds(recording.start.time_since_epoch()).count(),
                             nanoseconds(origin_.time_since_epoch()).count(), &distance) ||
      distance > kMaxTime / 2 || distance < -kMaxTime / 2) {
    return;
  }
  if (++with_times_ != profiles_) return;
  const nanoseconds shift(distance);
  extent_ = {std::min(extent_.start, shift), std::max(extent_.end, shift + recording.elapsed)};

  sum.events.inherit_resolution(profile.events.resolution());
  for (const Event& event : profile.events) {
    count(event.amount);
    sum.events.add(
        {event.time + shift, event.amount, ids.samples[event.sample], ids.measures[event.measure]},
        sum.samples);
  }
  add_calls(profile, ids, shift, sum);
  for (Gauge gauge : profile.gauges) {
    for (Gauge::Point& point : gauge.points) point.time += shift;
    gauge.labels = ids.label_sets[gauge.labels];
    sum.gauges.push_back(std::move(gauge));
  }
}

void TimelineSum::add_calls(const Profile& profile, const SumIds& ids, nanoseconds shift,
                            Profile& sum) {
  const auto moved = [&](const Span& span) {
    count(span.duration.count());
    return Span{span.start + shift, span.duration, ids.threads[span.thread],
                ids.locations[span.function], span.is_open};
  };
  is_trace_cut_ |= sum.trace.size() + profile.trace.size() > kMostTracedCallsInSum;
  if (!is_trace_cut_) {
    for (const Span& span : profile.trace) sum.trace.push_back(moved(span));
  }
  for (SlowCall call : profile.slow_calls) {
    call.span = moved(call.span);
    for (CalleeTime& callee : call.callees) callee.function = ids.locations[callee.function];
    sum.slow_calls.push_back(std::move(call));
  }
  if (sum.slow_calls.size() > std::max(kMostSlowCallsInSum, 2 * slow_calls_after_trim_)) {
    trim_slow_calls(sum);
    slow_calls_after_trim_ = sum.slow_calls.size();
  }
}

void TimelineSum::finish(Profile& sum) const {
  std::vector<std::string>& notes = sum.recording.notes;
  if (with_times_ != profiles_) {
    sum.forget_times();
    if (with_times_ == 0) return;
    notes.push_back(fmt::format("only {} of them have times, so the sum has none", with_times_));
    return;
  }
  const nanoseconds shift = -extent_.start;
  sum.recording.elapsed = extent_.length();
  if (shift.count() != 0) {
    const EventTable old_events = std::exchange(sum.events, sum.events.blank_copy());
    for (Event event : old_events) {
      event.time += shift;
      sum.events.add(event, sum.samples);
    }
  }
  finish_calls(sum, shift);
  join_gauges(sum, shift);
  if (!is_trace_cut_) return;
  limit_completeness_to_slow_calls(sum);
  notes.push_back(fmt::format(
      "their traces hold over {} million calls, so those of the later files are left out, except "
      "for the slowest; add fewer files",
      kMostTracedCallsInSum / 1'000'000));
}

}  // namespace sprof
