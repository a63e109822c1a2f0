#include "report/quality.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "profile/breakdowns.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

constexpr uint64_t kFewSamples = 50;
constexpr int64_t kNoticeableTime = 20'000'000;

double ratio(auto part, auto whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

// As with -F 0.
bool was_not_sampled(const CallGraph& graph) {
  const Recording& recording = graph.profile().recording;
  return recording.measures_time() && recording.kernel_cpu && !recording.was_sampled() &&
         graph.totals().weight() == 0;
}

void add_off_cpu_notes(const CallGraph& graph, std::vector<std::string>& notes) {
  const Recording& recording = graph.profile().recording;
  const bool is_long_enough = recording.duration > std::chrono::milliseconds(100);
  // CPU time alone cannot tell a sleeper from a program that is starved.
  if (recording.shown == kCpuTime && is_long_enough && recording.kernel_cpu &&
      *recording.kernel_cpu < recording.duration / 4) {
    notes.push_back(fmt::format(
        "the target ran for only {} of {}, and was blocked or waiting for a CPU for the rest; "
        "record with --wall to see which, and where",
        format_duration(to_seconds(recording.kernel_cpu->count())),
        format_duration(to_seconds(recording.duration.count()))));
  }
  const Totals& totals = graph.totals();
  const int64_t runnable = totals.sampled.runnable;
  if (runnable > kNoticeableTime && runnable > totals.weight() / 5 && !recording.is_filtered) {
    notes.push_back(fmt::format(
        "threads spent {} ready to run but waiting for a CPU: the machine is busy, or their "
        "affinity or CPU quota is too tight",
        format_duration(to_seconds(runnable))));
  }
}

const char* remedy_for(const Gap& gap) {
  if (state_of(gap) == ThreadState::InKernel) {
    return "--clock ptrace, or recording as root, shows which calls it went to";
  }
  if (gap.values.wall > 2 * gap.values.cpu) {
    return "these are waits that were too brief to be seen, or whose stacks could not be read; "
           "raise -F, or see 'sprof doctor PID'";
  }
  return "threads and processes that end within a period are missed, so raise -F; 'sprof doctor' "
         "says what else may be in the way";
}

void add_gap_notes(const CallGraph& graph, std::vector<std::string>& notes) {
  const Profile& profile = graph.profile();
  const Totals& totals = graph.totals();
  std::map<std::string, Gap> gaps;
  int64_t lost = 0;
  for (const Gap& gap : profile.gaps) {
    if (gap.marker == Marker::LostSamples) {
      lost += profile.weight_of(gap);
    } else {
      gaps.try_emplace(gap.name, Gap{gap.name}).first->second.values += gap.values;
    }
  }
  const uint64_t lost_samples =
      profile.recording.is_filtered || profile.recording.measure().is_counted
          ? 0
          : profile.recording.lost_samples;
  if (lost > totals.weight() / 100 || lost_samples > totals.sampled.samples / 100) {
    notes.emplace_back(
        "samples were lost because they came faster than sprof could read them; lower -F, leave "
        "sprof a free CPU, or use --clock ptrace, which loses none");
  }
  for (const auto& [name, gap] : gaps) {
    const int64_t weight = profile.weight_of(gap);
    if (weight <= kNoticeableTime || weight <= totals.weight() / 10) continue;
    notes.push_back(fmt::format("{} of the time is {}; {}",
                                format_percent(ratio(weight, totals.weight())), name,
                                remedy_for(gap)));
  }
}

void add_sampling_notes(const CallGraph& graph, std::vector<std::string>& notes) {
  const Recording& recording = graph.profile().recording;
  const Totals& totals = graph.totals();
  add_gap_notes(graph, notes);
  if (!recording.was_sampled() || !recording.measures_time() || recording.measure().is_counted)
    return;
  if (recording.find_blocks()) {
    notes.emplace_back("counting blocks slows the code that is counted, and its times show that");
  }
  add_off_cpu_notes(graph, notes);
  if (totals.sampled.samples > 0 && totals.sampled.samples < kFewSamples &&
      !recording.is_filtered) {
    notes.push_back(fmt::format("only {}: shares are rough; record for longer, or raise -F",
                                format_count(totals.sampled.samples, "sample")));
  }
}

}  // namespace

std::string amount_figure(const CallGraph& graph) {
  const Recording& recording = graph.profile().recording;
  const Totals& totals = graph.totals();
  if (was_not_sampled(graph)) {
    return fmt::format("{} of CPU time by the kernel's count (sampling was off)",
                       format_duration(to_seconds(recording.kernel_cpu->count())));
  }
  const WeightFormat format(recording, totals.weight());
  const Cost& seen = totals.sampled;
  if (recording.shown == recording.find_blocks()) {
    return format_count(static_cast<uint64_t>(totals.weight()), "instruction") + " executed";
  }
  std::string text = fmt::format("{} of {}", format.amount(seen.weight), measure_name(recording));
  if (seen.variance > 0) {
    text += format.error_remark(seen);
  } else if (recording.shows_wall_time()) {
    const std::string runnable =
        seen.runnable > 0 ? format.amount(seen.runnable) + " waiting for a CPU, " : "";
    text += fmt::format(" ({} running, {}{} waiting)", format.amount(seen.on_cpu()), runnable,
                        format.amount(seen.waiting));
    if (const int64_t rest = totals.weight() - seen.weight; rest > totals.weight() / 200) {
      text += fmt::format(" and {} unsampled", format.amount(rest));
    }
  } else if (recording.shown == kCpuTime && recording.kernel_cpu && !recording.is_filtered) {
    text += fmt::format(" sampled (the kernel counted {})",
                        format.amount(recording.kernel_cpu->count()));
  }
  return text;
}

bool says_incomplete(std::string_view note) {
  return note.starts_with(kIncompleteNotePrefix);
}

std::vector<std::string> recorded_notes(const Recording& recording) {
  constexpr std::string_view kOldPrefix = "warning: ";
  std::vector<std::string> notes;
  std::set<std::string_view> seen;
  for (std::string_view note : recording.notes) {
    if (note.starts_with(kOldPrefix)) note.remove_prefix(kOldPrefix.size());
    if (seen.insert(note).second) notes.emplace_back(note);
  }
  std::stable_partition(notes.begin(), notes.end(), says_incomplete);
  return notes;
}

std::string note_line(const std::string& note) {
  return says_incomplete(note) ? note : "note: " + note;
}

std::vector<std::string> quality_figures(const CallGraph& graph) {
  const Profile& profile = graph.profile();
  const Recording& recording = profile.recording;
  const Totals& totals = graph.totals();
  std::vector<std::string> figures;
  const bool shows_calls = recording.measure().is_counted && recording.measure().name == "calls";
  if (graph.has_time() && !shows_calls) figures.push_back(amount_figure(graph));
  const bool has_samples = !recording.measure().is_counted;
  if (has_samples && !recording.measures_time() && recording.kernel_cpu) {
    figures.push_back(format_count(totals.sampled.samples, "sample"));
  } else if (has_samples && (totals.sampled.samples > 0 || recording.was_sampled())) {
    std::string text = format_count(totals.sampled.samples, "sample");
    if (recording.frequency != 0) {
      // That timer fires only on the kernel's ticks, whatever was asked for.
      const char* bound = recording.clock == SampleClock::Itimer ? "up to " : "";
      text += fmt::format(" at {}{} Hz", bound, recording.frequency);
    }
    if (recording.was_sampled()) text += fmt::format(" ({} clock)", name_of(recording.clock));
    figures.push_back(std::move(text));
  }
  if (totals.sampled.samples > 0 && recording.unwinder != StackMethod::Unknown &&
      profile.has_stacks()) {
    figures.push_back(format_percent(ratio(totals.whole_stacks, totals.sampled.samples)) +
                      " whole stacks");
  }
  if (has_samples && recording.lost_samples > 0) {
    figures.push_back(format_count(recording.lost_samples, "sample") + " lost");
  }
  if (profile.has_calls()) figures.push_back(format_count(totals.calls, "call") + " counted");
  if (recording.is_incomplete()) figures.emplace_back("INCOMPLETE recording");
  return figures;
}

std::vector<std::string> quality_notes(const CallGraph& graph) {
  const Profile& profile = graph.profile();
  std::vector<std::string> notes = recorded_notes(profile.recording);
  if (profile.recording.is_checkpoint) {
    notes.emplace_back("this is a checkpoint of a recording that had not finished");
  }
  if (graph.is_estimate() && graph.has_time()) {
    const bool is_time = profile.recording.measures_time();
    notes.push_back(fmt::format(
        "{} are estimates: with no stacks, callers share a function's {} by their numbers of "
        "calls, as in gprof",
        is_time ? "total times" : "totals", is_time ? "time" : "figure"));
  }
  if (profile.histogram.saturated() > 0) {
    notes.push_back(fmt::format(
        "{}-bit histogram counters saturated and missed {}; only --histogram is affected",
        profile.histogram.counter_bits(), format_count(profile.histogram.saturated(), "sample")));
  }
  if (const nanoseconds resolution = profile.events.resolution(); resolution.count() > 0) {
    notes.push_back(fmt::format(
        "there were too many samples to keep the time of each, so times have a resolution of {}; "
        "totals are exact, but the figures for a part of the recording are rougher",
        format_duration(to_seconds(resolution.count()))));
  }
  add_sampling_notes(graph, notes);
  return notes;
}

std::string profile_title(const Recording& recording) {
  return recording.command + label_text(recording.labels);
}

}  // namespace sprof
