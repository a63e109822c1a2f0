#include "profile/activity/timeline.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

namespace sprof {
namespace {

nanoseconds round_step(nanoseconds length, size_t most_intervals) {
  const int64_t least = (length.count() - 1) / static_cast<int64_t>(most_intervals) + 1;
  for (int64_t power = 100;; power *= 10) {
    for (const int64_t digits : {10, 12, 15, 20, 25, 30, 40, 50, 60, 80}) {
      if (digits * power >= least) return nanoseconds(digits * power);
    }
  }
}

// Gives each interval that `range` touches, and its part of `amount`.
void spread(const Timeline& timeline, TimeRange range, int64_t amount, auto take) {
  const int64_t last = std::ssize(timeline.sum) - 1;
  const auto index_at = [&](nanoseconds time) {
    return std::clamp<int64_t>((time - timeline.start) / timeline.step, 0, last);
  };
  if (range.end <= range.start) return take(static_cast<size_t>(index_at(range.start)), amount);
  for (int64_t index = index_at(range.start); index <= index_at(range.end); ++index) {
    const nanoseconds start = timeline.start + index * timeline.step;
    const nanoseconds part =
        std::min(range.end, start + timeline.step) - std::max(range.start, start);
    if (part.count() > 0) take(static_cast<size_t>(index), part.count());
  }
}

void add_to_interval(Timeline::Interval& interval, const Sample& sample, bool is_running,
                     int64_t amount) {
  if (is_running) {
    interval.running += amount;
  } else if (sample.state == ThreadState::Runnable) {
    interval.runnable += amount;
  } else {
    interval.waiting += amount;
    if (sample.lock_holder != kNoThread) interval.locked_out += amount;
  }
}

void add_levels(Timeline& timeline, const std::vector<Gauge>& gauges) {
  for (const Gauge& gauge : gauges) {
    auto level = std::ranges::find(timeline.levels, gauge.name, &Timeline::Level::name);
    if (level == timeline.levels.end()) {
      level = timeline.levels.insert(
          level, {gauge.name, gauge.unit, std::vector<int64_t>(timeline.sum.size())});
    }
    auto point = gauge.points.begin();
    int64_t current = 0;
    nanoseconds start = timeline.start;
    for (int64_t& value : level->values) {
      for (; point != gauge.points.end() && point->time <= start; ++point) current = point->value;
      start += timeline.step;
      int64_t highest = current;
      for (; point != gauge.points.end() && point->time < start; ++point) {
        current = point->value;
        highest = std::max(highest, current);
      }
      value += highest;
    }
  }
}

}  // namespace

std::vector<ThreadId> busiest_threads(const Profile& profile) {
  std::map<ThreadId, int64_t> busy_time;
  for (const Sample& sample : profile.samples) {
    const Cost cost = cost_of(profile, sample);
    if (!cost.empty())
      busy_time[sample.thread] +=
          cost.weight - (sample.lock_holder == kNoThread ? cost.waiting : 0);
  }
  std::vector<ThreadId> threads;
  threads.reserve(busy_time.size());
  for (const auto& entry : busy_time) threads.push_back(entry.first);
  std::ranges::stable_sort(threads, std::greater(),
                           [&](ThreadId thread) { return busy_time[thread]; });
  return threads;
}

Timeline make_timeline(const CallGraph& graph, const std::vector<ThreadId>& threads,
                       TimeRange range, size_t most_intervals) {
  const Profile& profile = graph.profile();
  const nanoseconds length = std::max(range.end - range.start, nanoseconds(1));
  Timeline timeline{.start = range.start, .step = round_step(length, most_intervals)};
  timeline.sum.resize(static_cast<size_t>((length - nanoseconds(1)) / timeline.step + 1));
  timeline.threads.assign(threads.size(), timeline.sum);
  std::vector<std::optional<size_t>> row_of_thread(profile.threads.size());
  for (size_t row = 0; row < threads.size(); ++row) row_of_thread[threads[row]] = row;

  using FunctionAmounts = std::map<CallGraph::NodeId, int64_t>;
  std::unordered_map<Timeline::Interval*, FunctionAmounts> functions;
  for (const Event& event : profile.events) {
    if (!profile.shows(event)) continue;
    const Sample& sample = profile.samples[event.sample];
    const std::optional<size_t> row = row_of_thread[sample.thread];
    const bool is_running = !event.is_wait();
    if (!row && !is_running) continue;
    const TimeRange extent = event.extent();
    spread(timeline, extent, event.amount, [&](size_t index, int64_t amount) {
      if (is_running) timeline.sum[index].running += amount;
      if (!row) return;
      Timeline::Interval& interval = timeline.threads[*row][index];
      add_to_interval(interval, sample, is_running, amount);
      if (is_running && sample.stack != kEmptyStack)
        functions[&interval][graph.leaf_of(sample.stack)] += amount;
    });
  }
  for (const auto& [interval, amounts] : functions) {
    interval->hottest =
        std::ranges::max_element(amounts, {}, &FunctionAmounts::value_type::second)->first;
    timeline.greatest_of_a_thread = std::max(timeline.greatest_of_a_thread, interval->running);
  }
  add_levels(timeline, profile.gauges);
  return timeline;
}

}  // namespace sprof
