#include "profile/compare/call_measures.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "profile/limits.hpp"
#include "profile/totals.hpp"

namespace sprof {

bool is_call_measure(std::string_view name) {
  return name == "calls" || name == "timed";
}

void show_call_measure(Profile& profile, std::string_view name) {
  Recording& recording = profile.recording;
  if (const auto column = recording.find_measure(name)) return show_measure(profile, *column);
  const bool is_timed = name == "timed";
  if (is_timed ? recording.cycles_per_second == 0 : !profile.has_calls()) {
    throw Error("it has no {} calls; record with {} GLOB", is_timed ? "timed" : "counted",
                is_timed ? "--time" : "--calls");
  }
  const MeasureId measure = recording.add_measure(
      {.name = std::string(name), .unit = is_timed ? "nanoseconds" : "count", .is_counted = true});
  const auto first_thread = static_cast<ThreadId>(profile.threads.size());
  for (const Labels& labels : profile.label_sets) {
    profile.threads.push_back({.name = kAllThreads, .labels = labels});
  }
  const auto add = [&](LocationId entry, LabelSetId labels, double amount) {
    // The entry's first instruction may be that of an inlined call.
    Location own = profile.locations[entry];
    own.lines = {own.lines.back()};
    profile.locations.push_back(std::move(own));
    const auto location = static_cast<LocationId>(profile.locations.size() - 1);
    Sample& row = profile.samples.emplace_back(
        Sample{first_thread + labels, profile.stacks.push(kEmptyStack, location)});
    row.values.add(measure,
                   {.amount = std::llround(std::min(amount, static_cast<double>(kMaxSum) / 2))});
  };
  for (const ProbedFunction& function : profile.probed_functions) {
    if (!is_timed) {
      add(function.entry, function.labels, static_cast<double>(function.calls));
    } else if (function.timing) {
      add(function.entry, function.labels,
          static_cast<double>(function.timing->self_cycles) / recording.cycles_per_second * 1e9);
    }
  }
  if (!is_timed && profile.probed_functions.empty()) {
    for (const Arc& arc : profile.arcs) add(arc.callee, arc.labels, static_cast<double>(arc.calls));
  }
  check_sums_fit(profile);
  show_measure(profile, measure);
}

}  // namespace sprof
