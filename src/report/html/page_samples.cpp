#include "report/html/page_samples.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/unicode.hpp"
#include "profile/breakdowns.hpp"
#include "profile/limits.hpp"
#include "profile/units.hpp"
#include "report/html/patterns.hpp"

namespace sprof {
namespace {

constexpr size_t kMostPageEvents = 1'250'000;  // sprof-report(1) and docs/html.md state it.
constexpr double kErrorSteps = 1000;           // Standard errors are kept in thousandths.

struct PageEvents {
  std::vector<Event> events;  // By thread, and then by time.
  std::string note;
};

PageEvents events_for_page(const Profile& profile) {
  PageEvents kept{profile.events.sorted()};
  if (kept.events.size() > kMostPageEvents) {
    // The table grows a little past its limit while it is being halved.
    EventTable thinned(kMostPageEvents * 9 / 10);
    for (const Event& event : kept.events) thinned.add(event, profile.samples);
    const nanoseconds resolution = std::max(thinned.resolution(), profile.events.resolution());
    kept.note = fmt::format(
        "the timeline is thinned to a resolution of {}, since a page holds the times of at most {} "
        "and this profile has {}; figures for the whole run are exact, but those for a range are "
        "rougher than the command's",
        format_duration(to_seconds(resolution.count())), kMostPageEvents,
        format_count(kept.events.size(), "sample"));
    kept.events = thinned.sorted();
  }
  std::ranges::stable_sort(
      kept.events, {}, [&](const Event& event) { return profile.samples[event.sample].thread; });
  return kept;
}

Json labels_json(const Labels& labels) {
  Json conditions = Json::array();
  for (const auto& [key, value] : labels) {
    conditions.push_back(displayable(key) + "=" + literal_pattern(value));
  }
  return conditions;
}

Json thread_json(const ProfiledThread& thread) {
  const std::string& process =
      thread.process_title.empty() ? thread.process_name : thread.process_title;
  return {{"pid", thread.pid},
          {"tid", thread.tid},
          {"name", displayable(name_to_show(thread))},
          {"process", displayable(process)},
          {"patterns",
           Json::array({literal_pattern(name_to_show(thread)), literal_pattern(thread.name)})},
          {"processPatterns",
           Json::array({literal_pattern(process), literal_pattern(thread.process_name)})},
          {"standsForAll", thread.stands_for_all()},
          {"labels", labels_json(thread.labels)}};
}

Json gauge_json(const Gauge& gauge) {
  const auto time = [](const Gauge::Point& point) { return point.time.count(); };
  const auto value = [](const Gauge::Point& point) { return point.value; };
  return {{"name", displayable(gauge.name)},
          {"unit", displayable(gauge.unit)},
          {"pid", gauge.pid},
          {"labelSet", gauge.labels},
          {"time", packed_changes(column_of(gauge.points, time))},
          {"value", packed_changes(column_of(gauge.points, value))}};
}

bool has_stacks_in(const Profile& profile, MeasureId measure) {
  const Recording& recording = profile.recording;
  return recording.unwinder != StackMethod::LeafOnly && !recording.measures[measure].is_counted;
}

// A diff does not put guesses beside exact figures.
bool has_estimated_totals(const PageRun& run, MeasureId measure) {
  const Profile& profile = run.graph.profile();
  const bool stays_exact = run.is_compared && profile.recording.measures[measure].is_counted &&
                           !profile.probed_functions.empty();
  return !has_stacks_in(profile, measure) && !profile.arcs.empty() && !stays_exact;
}

int64_t thread_number(ThreadId thread) {
  return thread == kNoThread ? -1 : int64_t{thread};
}

}  // namespace

PageSamples::PageSamples(const PageRun& run, std::vector<MeasureId> measures, PageFrames& frames)
    : run_(run), profile_(run.graph.profile()), frames_(frames), measures_(std::move(measures)) {
  const std::vector<uint32_t> nodes = frames.add_stacks(run, profile_);
  const std::vector<uint32_t> unfolded =
      run.unfolded != nullptr ? frames.add_stacks(run, *run.unfolded) : nodes;
  rows_.reserve(nodes.size() + profile_.gaps.size());
  for (SampleId id = 0; id < nodes.size(); ++id) {
    const Sample& sample = profile_.samples[id];
    rows_.push_back(
        {sample.thread, sample.state, sample.lock_holder, nodes[id], unfolded[id], &sample.values});
  }
  for (const Gap& gap : profile_.gaps) {
    const uint32_t frame = frames.frame_without_line(frames.marker_function(gap.name));
    const uint32_t node = frames.push(PageFrames::kNoParent, frame);
    rows_.push_back({kNoThread, state_of(gap), kNoThread, node, node, &gap.values});
  }
  for (const MeasureId measure : measures_) {
    if (has_estimated_totals(run, measure)) estimates_.try_emplace(measure, run, measure, frames);
  }
}

std::vector<double> PageSamples::own_amounts(MeasureId measure) const {
  std::vector<double> amounts(frames_.tree().size());
  for (const Row& row : rows_) {
    amounts[row.node] += static_cast<double>((*row.values)[measure].amount);
  }
  return amounts;
}

// In this order, most columns change little from row to row.
std::vector<uint32_t> PageSamples::row_order() const {
  std::vector<std::tuple<ThreadId, ThreadState, uint32_t, uint32_t>> keys;
  keys.reserve(rows_.size());
  for (const Row& row : rows_) {
    keys.emplace_back(row.thread, row.state, frames_.position_of(row.node), keys.size());
  }
  std::ranges::sort(keys);
  std::vector<uint32_t> order;
  order.reserve(keys.size());
  for (const auto& key : keys) order.push_back(std::get<3>(key));
  return order;
}

Json PageSamples::rows_json(const std::vector<uint32_t>& order) const {
  const auto column = [&](auto number_of) {
    return packed_changes(column_of(order, [&](uint32_t id) { return number_of(rows_[id]); }));
  };
  Json rows = {{"thread", column([](const Row& row) { return thread_number(row.thread); })},
               {"state", column([](const Row& row) { return row.state; })},
               {"holder", column([](const Row& row) { return thread_number(row.lock_holder); })},
               {"node", column([&](const Row& row) { return frames_.position_of(row.node); })}};
  if (run_.unfolded != nullptr) {
    rows["unfoldedNode"] =
        column([&](const Row& row) { return frames_.position_of(row.unfolded_node); });
  }
  return rows;
}

// A row's figures are written less those of its events, which nearly always leaves nothing.
Json PageSamples::values_json(const std::vector<uint32_t>& order, const std::vector<Event>& events,
                              MeasureId measure) const {
  const auto value_of = [&](uint32_t id) { return (*rows_[id].values)[measure]; };
  Numbers amounts(rows_.size());
  Numbers samples(rows_.size());
  for (uint32_t id = 0; id < rows_.size(); ++id) {
    amounts[id] = value_of(id).amount;
    if (rows_[id].thread != kNoThread) samples[id] = static_cast<int64_t>(value_of(id).samples);
  }
  for (const Event& event : events) {
    if (event.measure != measure && !(event.measure == kCpuTime && measure == kWallTime)) continue;
    amounts[event.sample] -= event.amount;
    samples[event.sample] -= event.is_wait() ? 0 : 1;
  }
  Json values = {{"id", measure},
                 {"hasStacks", has_stacks_in(profile_, measure)},
                 {"amount", packed(column_of(order, [&](uint32_t id) { return amounts[id]; }))},
                 {"samples", packed(column_of(order, [&](uint32_t id) { return samples[id]; }))}};
  if (profile_.recording.measures[measure].is_estimate) {
    values["milliError"] = packed(column_of(order, [&](uint32_t id) {
      return std::llround(
          std::min(kErrorSteps * std::sqrt(value_of(id).variance), double(kMaxSum)));
    }));
  }
  if (estimates_.contains(measure)) values["estimate"] = estimates_.at(measure).json();
  return values;
}

void PageSamples::write(Json& run) const {
  const auto list = [](const auto& rows, auto to_json) {
    Json items = Json::array();
    for (const auto& row : rows) items.push_back(to_json(row));
    return items;
  };
  const std::vector<uint32_t> order = row_order();
  std::vector<uint32_t> row_of(order.size());
  for (uint32_t row = 0; row < order.size(); ++row) row_of[order[row]] = row;
  const PageEvents kept = events_for_page(profile_);
  const auto column = [&](auto number_of) {
    return packed_changes(column_of(kept.events, number_of));
  };

  if (!kept.note.empty()) run["notes"].push_back(kept.note);
  run["isThinned"] = !kept.note.empty() || profile_.events.resolution().count() > 0;
  run["threads"] = list(profile_.threads, thread_json);
  run["labelSets"] = list(profile_.label_sets, labels_json);
  run["gauges"] = list(profile_.gauges, gauge_json);
  run["rows"] = rows_json(order);
  run["values"] =
      list(measures_, [&](MeasureId id) { return values_json(order, kept.events, id); });
  run["events"] = {{"time", column([](const Event& event) { return event.time.count(); })},
                   {"row", column([&](const Event& event) { return row_of[event.sample]; })},
                   {"amount", column([](const Event& event) { return event.amount; })},
                   {"measure", column([](const Event& event) { return event.measure; })}};
}

}  // namespace sprof
