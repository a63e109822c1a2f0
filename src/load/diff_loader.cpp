#include "load/diff_loader.hpp"

#include "base/error.hpp"
#include "formats/folded.hpp"
#include "profile/compare/call_measures.hpp"

namespace sprof {
namespace {

constexpr std::string_view kAnyTime = "time";

std::vector<Run> load_runs(ProfileLoader& loader, const std::vector<std::string>& paths) {
  std::vector<Run> runs;
  for (const std::string& path : without_companions(paths))
    runs.push_back({path, loader.load_sum({path})});
  return runs;
}

void show_time(Profile& profile) {
  const Recording& recording = profile.recording;
  if (recording.measures_time()) return;
  if (!recording.has_wall_time() && !recording.measures[kCpuTime].is_recorded)
    throw Error("it has no time");
  show_measure(profile, recording.has_wall_time() ? kWallTime : kCpuTime);
}

}  // namespace

ReadOptions read_options_for(const std::string& measure, ReadOptions options) {
  options.sample_type = measure == kAnyTime || is_call_measure(measure) ? "" : measure;
  return options;
}

DiffSides load_diff_sides(ProfileLoader& loader, const std::vector<std::string>& files,
                          double folded_rate) {
  const std::vector<std::string> paths = loader.take_binaries(files);
  if (paths.size() == 2) return {load_runs(loader, {paths[0]}), load_runs(loader, {paths[1]})};
  try {
    const std::string text = paths.size() == 1 ? read_profile_bytes(paths[0]) : "";
    if (has_two_folded_weights(text)) {
      return {{{paths[0], read_folded(text, folded_rate, "before")}},
              {{paths[0], read_folded(text, folded_rate, "after")}}};
    }
  } catch (const Error& error) {
    throw Error("cannot read {}: {}", paths[0], error.what());
  }
  throw UsageError(
      "diff compares two profiles, not {}: sprof diff BEFORE AFTER, or BEFORE... --vs AFTER...",
      paths.size());
}

DiffSides load_diff_sides(ProfileLoader& loader, const std::vector<std::string>& before,
                          const std::vector<std::string>& after) {
  const std::vector<std::string> paths_before = loader.take_binaries(before);
  const std::vector<std::string> paths_after = loader.take_binaries(after);
  if (paths_before.empty() || paths_after.empty()) {
    throw UsageError("--vs needs a profile on each side, and has none {} it",
                     paths_before.empty() ? "before" : "after");
  }
  return {load_runs(loader, paths_before), load_runs(loader, paths_after)};
}

void show_measure(DiffSides& sides, const std::string& measure) {
  for (std::vector<Run>* runs : {&sides.before, &sides.after}) {
    for (Run& run : *runs) {
      try {
        if (measure == kAnyTime) show_time(run.profile);
        if (is_call_measure(measure)) show_call_measure(run.profile, measure);
      } catch (const Error& error) {
        throw Error("cannot compare {}: {}", run.path, error.what());
      }
    }
  }
}

}  // namespace sprof
