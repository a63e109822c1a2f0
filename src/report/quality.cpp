#include "report/quality.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "profile/breakdowns.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

constexpr uint64_t kFewSamples = 50;

double ratio(auto part, auto whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

std::string time_figure(const CallGraph& graph) {
  const Recording& recording = graph.profile().recording;
  const Totals& totals = graph.totals();
  const WeightFormat format(recording, totals.weight());
  std::string text =
      fmt::format("{} of {}", format.amount(totals.sampled.weight), measure_name(recording));
  if (recording.is_wall_time) {
    text += fmt::format(" ({} running, {} waiting)",
                        format.amount(totals.sampled.weight - totals.sampled.waiting),
                        format.amount(totals.sampled.waiting));
  } else if (recording.kernel_cpu && !recording.is_filtered) {
    text += fmt::format(" sampled (the kernel counted {})",
                        format.amount(recording.kernel_cpu->count()));
  }
  return text;
}

void add_unseen_time_notes(const CallGraph& graph, std::vector<std::string>& notes) {
  const Profile& profile = graph.profile();
  const Recording& recording = profile.recording;
  const Totals& totals = graph.totals();
  if (recording.clock.empty()) return;

  const bool is_long_enough = recording.duration > std::chrono::milliseconds(100);
  if (!recording.is_wall_time && is_long_enough && recording.kernel_cpu &&
      *recording.kernel_cpu < recording.duration / 4) {
    notes.push_back(fmt::format(
        "the target ran for only {} of {} and was asleep or waiting for the rest; record with "
        "--wall to see where",
        format_duration(to_seconds(recording.kernel_cpu->count())),
        format_duration(to_seconds(recording.duration.count()))));
  }
  if (totals.unsampled > totals.sampled.weight && totals.unsampled > 20'000'000) {
    const Gap& widest = *std::max_element(
        profile.gaps.begin(), profile.gaps.end(),
        [&](const Gap& a, const Gap& b) { return profile.weight_of(a) < profile.weight_of(b); });
    const bool is_system_time = widest.name.find("system") != std::string::npos;
    notes.push_back(fmt::format(
        "no sample covers {} of the time, mostly {}{}",
        format_percent(ratio(totals.unsampled, totals.weight())), widest.name,
        is_system_time ? "; --clock ptrace or --wall shows which calls it went to" : ""));
  } else if (totals.sampled.samples > 0 && totals.sampled.samples < kFewSamples &&
             !recording.is_filtered) {
    notes.push_back(fmt::format("only {}: shares are rough; record for longer, or raise -F",
                                format_count(totals.sampled.samples, "sample")));
  }
}

}  // namespace

std::vector<std::string> quality_figures(const CallGraph& graph) {
  const Profile& profile = graph.profile();
  const Recording& recording = profile.recording;
  const Totals& totals = graph.totals();
  std::vector<std::string> figures;
  if (graph.has_time()) figures.push_back(time_figure(graph));
  if (totals.sampled.samples > 0 || !recording.clock.empty()) {
    std::string text = format_count(totals.sampled.samples, "sample");
    if (recording.frequency != 0) {
      // That timer fires only on the kernel's ticks, whatever was asked for.
      const char* bound = recording.clock == "itimer" ? "up to " : "";
      text += fmt::format(" at {}{} Hz", bound, recording.frequency);
    }
    if (!recording.clock.empty()) text += fmt::format(" ({} clock)", recording.clock);
    figures.push_back(std::move(text));
  }
  if (totals.sampled.samples > 0 && !recording.unwinder.empty() && profile.has_stacks()) {
    figures.push_back(format_percent(ratio(totals.whole_stacks, totals.sampled.samples)) +
                      " whole stacks");
  }
  if (recording.lost_samples > 0) {
    figures.push_back(format_count(recording.lost_samples, "sample") + " lost");
  }
  if (profile.has_calls()) figures.push_back(format_count(totals.calls, "call") + " counted");
  return figures;
}

std::vector<std::string> quality_notes(const CallGraph& graph) {
  const Profile& profile = graph.profile();
  std::vector<std::string> notes = profile.recording.notes;
  if (profile.recording.is_checkpoint) {
    notes.emplace_back("this is a checkpoint of a recording that had not finished");
  }
  if (graph.is_estimate() && graph.has_time()) {
    notes.emplace_back(
        "total times are estimates: with no stacks, callers share a function's time by their "
        "numbers of calls, as in gprof");
  }
  if (profile.histogram.saturated() > 0) {
    notes.push_back(fmt::format(
        "{}-bit histogram counters saturated and missed {}; only --histogram is affected",
        profile.histogram.counter_bits(), format_count(profile.histogram.saturated(), "sample")));
  }
  add_unseen_time_notes(graph, notes);
  return notes;
}

std::string profile_title(const Recording& recording) {
  return recording.command + label_text(recording.labels);
}

}  // namespace sprof
