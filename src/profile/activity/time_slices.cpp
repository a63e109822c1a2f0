#include "profile/activity/time_slices.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sprof {

void require_times(const Profile& profile, const char* option) {
  const Measure& measure = profile.recording.measure();
  if (!profile.recording.has_times) {
    throw Error(
        "{} needs the time of each sample, and this profile has only totals, as a gmon file, "
        "another tool's or an older sprof's does; record it again with 'sprof run' or 'sprof "
        "attach'",
        option);
  }
  if (measure.is_counted) {
    throw Error("{} shows what happened when, and the counts of {} have no times", option,
                measure.name);
  }
  if (measure.is_level) {
    throw Error(
        "{} shows what happened when, and {} is the state at one moment; choose --sample-type "
        "alloc_space",
        option, measure.name);
  }
}

std::vector<std::vector<Event>> events_by_thread(const Profile& profile) {
  std::vector<std::vector<Event>> threads(profile.threads.size());
  for (const Event& event : profile.events) {
    if (profile.shows(event)) threads[profile.samples[event.sample].thread].push_back(event);
  }
  for (std::vector<Event>& events : threads) {
    // A sample and the wait that follows it can have the same time.
    std::ranges::stable_sort(
        events, {}, [](const Event& event) { return std::pair(event.time, event.measure); });
  }
  return threads;
}

std::vector<TimeSlice> slices_of(const Profile& profile, std::span<const Event> events) {
  const unsigned frequency = profile.recording.frequency;
  const nanoseconds jitter(frequency != 0 ? std::nano::den / frequency / 2 : 0);
  // Thinned events keep their lengths, but share a time with their neighbours.
  const bool is_thinned = profile.events.resolution().count() > 0;
  std::vector<TimeSlice> slices;
  for (const Event& event : events) {
    TimeRange range = event.extent();
    const nanoseconds taken = slices.empty() ? nanoseconds() : slices.back().range.end;
    if (is_thinned && range.start < taken) range.end += taken - range.start;
    const bool is_adjacent = event.measure == kCpuTime && range.start - taken < jitter;
    if (range.start < taken || is_adjacent) range.start = taken;
    if (range.end <= range.start) continue;
    if (!slices.empty() && range.start == taken && slices.back().sample == event.sample) {
      slices.back().range.end = range.end;
    } else {
      slices.push_back({range, event.sample});
    }
  }
  return slices;
}

std::vector<CallGraph::NodeId> path_of(const CallGraph& graph, StackId stack) {
  if (stack == kEmptyStack) return {};
  if (graph.is_estimate()) return {graph.leaf_of(stack)};  // Its tree is made up from call counts.
  return graph.tree().path(graph.tree().node_of(stack));
}

}  // namespace sprof
