#include "profile/filter/time_selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "profile/activity/ranked_calls.hpp"
#include "profile/filter/similar_names.hpp"
#include "profile/limits.hpp"
#include "profile/time/recount.hpp"
#include "profile/timed_calls.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

std::string length_text(nanoseconds length) {
  return format_duration(to_seconds(length.count()));
}

[[noreturn]] void refuse_filter(const Filter& filter, const std::string& reason) {
  throw Error("cannot apply {}: {}", filter.time_options().description(), reason);
}

void check_has_times(const Profile& profile, const Filter& filter) {
  const Measure& measure = profile.recording.measure();
  if (!profile.recording.has_times) {
    refuse_filter(filter,
                  "the profile has no times, only totals, as do gmon files, folded text, other "
                  "tools' profiles, those of sprof 0.1 and any sum with one of these; record "
                  "again, and keep the .pb.gz file");
  }
  if (measure.is_counted && filter.chooses_times()) {
    refuse_filter(
        filter,
        fmt::format("the counts of {} have no times; record only that part, with 'sprof ctl'",
                    measure.name));
  }
  if (measure.is_level && filter.chooses_times()) {
    refuse_filter(filter,
                  fmt::format("{} is the state at one moment; to see how it changed, take "
                              "two dumps with 'sprof ctl' and compare them with 'sprof diff'",
                              measure.name));
  }
}

// A sample counts whole, where it was taken, which is unbiased however short the range.
Event part_in_range(const Event& event, TimeRange range) {
  Event part = part_within(event, range);
  if (!event.is_wait() && event.time >= range.start && event.time < range.end) part = event;
  return part;
}

// The first that ends after `time`.
auto window_after(const std::vector<TimeRange>& windows, nanoseconds time) {
  return std::ranges::upper_bound(windows, time, {}, &TimeRange::end);
}

std::vector<bool> timed_functions_matching(const CallGraph& graph, const Filter& filter) {
  std::vector<bool> matches;
  std::vector<std::string> timed;
  for (const CallGraph::Node& node : graph.nodes()) {
    if (node.timing) timed.push_back(node.name);
    matches.push_back(node.timing &&
                      (filter.during.empty() || name_matches_any(filter.during, node)));
  }
  if (std::ranges::find(matches, true) != matches.end()) return matches;
  const std::string remedy =
      fmt::format("record with --time {}", filter.during.empty() ? "GLOB" : filter.during[0]);
  refuse_filter(filter, timed.empty() ? "no calls were timed; " + remedy
                                      : fmt::format("no such function was timed; try {}, or {}",
                                                    some_names(timed), remedy));
}

// The level at the start of the range is that of the last point before it.
void narrow_gauge(Gauge& gauge, TimeRange range) {
  std::vector<Gauge::Point>& points = gauge.points;
  points.erase(std::ranges::upper_bound(points, range.end, {}, &Gauge::Point::time), points.end());
  const auto inside = std::ranges::upper_bound(points, range.start, {}, &Gauge::Point::time);
  if (inside != points.begin()) points.erase(points.begin(), inside - 1)->time = range.start;
}

}  // namespace

TimeSelection::TimeSelection(const CallGraph& graph, const Filter& filter)
    : filter_(filter),
      range_{filter.from.value_or(nanoseconds(-kMaxSum)),
             filter.to.value_or(nanoseconds(kMaxSum))} {
  const Profile& profile = graph.profile();
  check_has_times(profile, filter);
  check_range(profile);
  calls_ = kept_calls(profile);
  if (!filter.during.empty()) {
    find_windows(graph);
  } else if (filter.slower_than) {
    note_completeness(graph, timed_functions_matching(graph, filter));
  }
  std::erase_if(calls_, [&](const Span& call) { return !keeps(call); });
  if (filter.chooses_times()) select_events(profile);
}

void TimeSelection::check_range(const Profile& profile) const {
  const nanoseconds elapsed = profile.recording.elapsed;
  if (range_.end <= std::max(range_.start, nanoseconds(0))) {
    refuse_filter(filter_, "the range is empty; --to counts from the start of the recording too");
  }
  if (range_.start >= elapsed) {
    refuse_filter(filter_, fmt::format("the recording ends after {}", length_text(elapsed)));
  }
}

void TimeSelection::find_windows(const CallGraph& graph) {
  const std::vector<bool> matches = timed_functions_matching(graph, filter_);
  note_completeness(graph, matches);
  windows_.resize(graph.profile().threads.size());
  nanoseconds shortest = nanoseconds::max();
  for (const Span& call : calls_) {
    if (!matches[graph.node_at(call.function)] || call.duration < filter_.slower_than) continue;
    shortest = std::min(shortest, call.duration);
    std::vector<TimeRange>& windows = windows_[call.thread];
    if (windows.empty() || windows.back().end < call.start) windows.push_back(call.range());
    windows.back().end = std::max(windows.back().end, call.end());
  }
  if (shortest < graph.profile().events.resolution() && graph.profile().recording.has_wall_time()) {
    notes_.emplace_back(
        "some of these calls are shorter than the resolution of times, so waits from just before "
        "and after them are mixed in");
  }
}

void TimeSelection::note_completeness(const CallGraph& graph,
                                      const std::vector<bool>& is_concerned) {
  nanoseconds complete_from{};
  std::vector<std::string> names;
  for (CallGraph::NodeId id = 0; id < graph.nodes().size(); ++id) {
    const CallGraph::Node& node = graph.nodes()[id];
    if (!is_concerned[id] || !node.timing) continue;
    if (node.timing->complete_from <= filter_.slower_than.value_or(nanoseconds(0))) continue;
    complete_from = std::max(complete_from, node.timing->complete_from);
    names.push_back(node.name);
  }
  if (names.empty()) return;
  notes_.push_back(fmt::format(
      "this is complete only for calls of {} or more, since shorter calls of {} were not all kept; "
      "record with --trace{} to keep them",
      length_text(complete_from), some_names(names),
      filter_.slower_than ? " " + Filter{.slower_than = filter_.slower_than}.description() : ""));
}

void TimeSelection::select_events(const Profile& profile) {
  values_.resize(profile.samples.size());
  events_ = profile.events.blank_copy();
  bool has_shown_events = false;
  for (const Event& whole : profile.events) {
    has_shown_events |= profile.shows(whole);
    const Event event = part_in_range(whole, range_);
    if (event.amount == 0) continue;
    if (filter_.during.empty()) {
      add_part(profile, event);
      continue;
    }
    const std::vector<TimeRange>& windows = windows_[profile.samples[event.sample].thread];
    for (auto window = window_after(windows, event.time);
         window != windows.end() && window->start <= event.extent().end; ++window) {
      add_part(profile, part_in_range(event, *window));
    }
  }
  if (!has_shown_events && totals_of(profile).sampled.weight > 0) {
    refuse_filter(filter_, fmt::format("{} has no times", measure_name(profile.recording)));
  }
  // A wait counts for as many samples as would have been taken during it.
  const auto rate = static_cast<double>(profile.recording.frequency);
  for (Values& values : values_) {
    if (values.count > 0) continue;
    values.count = static_cast<uint64_t>(std::min(std::ceil(to_seconds(values.wall.count()) * rate),
                                                  static_cast<double>(UINT32_MAX)));
  }
}

void TimeSelection::add_part(const Profile& profile, const Event& part) {
  if (part.amount == 0) return;
  events_.add(part, profile.samples);
  Values& values = values_[part.sample];
  Value value{part.amount, part.is_wait() ? 0U : 1U};
  if (profile.recording.measures[part.measure].is_estimate) {
    const Value whole = profile.samples[part.sample].values[part.measure];
    const auto amount = static_cast<double>(part.amount);
    value.variance = profile.events.resolution().count() > 0
                         ? amount * amount
                         : whole.variance * amount / std::max(amount, double(whole.amount));
  }
  values.add(part.measure, value);
  if (part.measure == kCpuTime && profile.recording.has_wall_time()) {
    values.wall += nanoseconds(part.amount);
  }
}

bool TimeSelection::keeps(const Span& call) const {
  if (call.end() <= range_.start || call.start >= range_.end) return false;
  if (filter_.during.empty()) return true;
  const auto window = window_after(windows_[call.thread], call.start);
  return window != windows_[call.thread].end() && window->start <= call.start;
}

void TimeSelection::apply(Profile& profile) const {
  std::ranges::copy(notes_, std::back_inserter(profile.recording.notes));
  apply_to_calls(profile);
  if (!filter_.chooses_times()) return;
  for (SampleId id = 0; id < values_.size(); ++id) profile.samples[id].values = values_[id];
  profile.events = events_;
  profile.overview.reset();
  for (Measure& measure : profile.recording.measures) {
    measure.is_recorded &= !measure.is_level && !measure.is_counted;
  }
  profile.transfers.clear();
  for (Gauge& gauge : profile.gauges) narrow_gauge(gauge, range_);
}

void TimeSelection::apply_to_calls(Profile& profile) const {
  std::erase_if(profile.slow_calls, [&](const SlowCall& call) {
    return !keeps(call.span) || call.span.duration < filter_.slower_than;
  });
  // The slowest of a part need not be among the slowest of the whole.
  add_slowest_of(calls_, filter_.slower_than, profile);
  if (!filter_.chooses_times()) return;

  const bool had_trace = !profile.trace.empty();
  profile.trace = {};
  if (had_trace) {
    for (const Span& call : calls_) profile.trace.push_back(call);
  }
  if (!profile.has_calls()) return;
  const nanoseconds complete_from = calls_are_complete_from(profile);
  std::vector<std::string>& notes = profile.recording.notes;
  profile.arcs.clear();
  if (had_trace && complete_from.count() == 0) {
    recount_calls(calls_, range_, profile);
    notes.emplace_back(
        "calls and their times are those of the traced calls that lie wholly within this part");
    return;
  }
  profile.probed_functions.clear();
  notes.emplace_back(
      "call counts and call times are left out: they are known only for the whole recording, "
      "unless --trace has kept every call");
  if (filter_.during.empty() && !filter_.slower_than && complete_from.count() > 0) {
    notes.push_back(fmt::format("the slowest calls of this part are complete only from {} on",
                                length_text(complete_from)));
  }
}

}  // namespace sprof
