#include "report/text/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "profile/kernel_frames.hpp"
#include "profile/python_frames.hpp"
#include "profile/units.hpp"
#include "report/quality.hpp"
#include "report/text/call_views.hpp"
#include "report/text/text_view.hpp"

namespace sprof {
namespace {

constexpr size_t kSummaryRows = 5;

std::string shell_word(const std::string& word) {
  const bool is_plain = std::all_of(word.begin(), word.end(), [](unsigned char character) {
    return std::isalnum(character) != 0 ||
           std::string_view("+,-./:=@_%").find(static_cast<char>(character)) != std::string::npos;
  });
  const std::string guard = word.starts_with('-') ? "./" : "";
  if (is_plain) return guard + word;
  std::string quoted = "'" + guard;
  for (const char character : word) {
    quoted += character == '\'' ? std::string("'\\''") : std::string(1, character);
  }
  return quoted + "'";
}

// The hottest functions; with probes, also those called most, which the user asked about.
std::vector<CallGraph::NodeId> summary_rows(const CallGraph& graph) {
  std::vector<CallGraph::NodeId> rows;
  for (const CallGraph::NodeId node : rank_functions(graph, {.top = kSummaryRows}).nodes) {
    const CallGraph::Node& function = graph.nodes()[node];
    const bool is_noticeable = function.self.weight > graph.totals().weight() / 200;
    if (is_noticeable || function.calls.value_or(0) > 0) rows.push_back(node);
  }
  for (const CallGraph::NodeId node : rank_functions(graph, {SortKey::Calls, kSummaryRows}).nodes) {
    const bool is_listed = std::find(rows.begin(), rows.end(), node) != rows.end();
    if (graph.nodes()[node].calls.value_or(0) > 0 && !is_listed) rows.push_back(node);
  }
  return rows;
}

// The heap's counts of objects and its peak repeat what its bytes say, so they are left out.
std::vector<MeasureId> other_measures_to_show(const Recording& recording) {
  std::vector<MeasureId> measures;
  for (MeasureId id = kFirstAddedMeasure; id < recording.measure_count(); ++id) {
    const std::string& name = recording.measures[id].name;
    if (id != recording.shown && !name.ends_with("_objects") && name != "peak_space")
      measures.push_back(id);
  }
  return measures;
}

// With the main caller, since memory often comes through a wrapper.
std::string measure_summary(const Profile& profile, const TextStyle& style) {
  using Kind = TextTable::Kind;
  const CallGraph graph(profile);
  const TextView view{graph, style};
  TextTable table({{"self"},
                   {"error", Kind::Number, 1},
                   {"self%"},
                   {"function", Kind::Text},
                   {"mostly called by", Kind::Text},
                   {"module", Kind::Text, 2}});
  for (const CallGraph::NodeId id : rank_functions(graph, {.top = kSummaryRows}).nodes) {
    const CallGraph::Node& node = graph.nodes()[id];
    if (node.self.weight <= graph.totals().weight() / 200) break;
    table.add({view.amount(node.self.weight), view.error(node.self), view.share(node.self.weight),
               view.function(id),
               node.callers.empty() ? TextTable::Cell()
                                    : view.function(graph.edges()[node.callers.front()].caller),
               view.module(id)});
  }
  return style.paragraph(amount_figure(graph), Tone::Strong) + table.render(style);
}

std::string time_held_stopped(const CallGraph& graph, const TextStyle& style) {
  const Recording& recording = graph.profile().recording;
  const int64_t stopped = recording.stopped.value_or(nanoseconds()).count();
  const bool is_wall = recording.shows_wall_time();
  const int64_t whole = is_wall ? std::max(graph.totals().weight(), stopped)
                                : recording.kernel_cpu.value_or(nanoseconds()).count() + stopped;
  if (stopped <= whole / 100) return "";
  return style.paragraph(
      fmt::format("note: sprof held threads stopped for {}, which is {} of their time{}",
                  format_duration(to_seconds(stopped)),
                  format_percent(static_cast<double>(stopped) / static_cast<double>(whole)),
                  is_wall ? "" : " running or stopped"),
      Tone::Warning, 6);
}

std::string options_to_try(const Profile& profile) {
  const std::vector<MeasureId> others = other_measures_to_show(profile.recording);
  if (!others.empty())
    return "--graph, --sample-type " + profile.recording.measures[others.back()].name;
  return profile.slow_calls.empty() ? "--graph, --lines" : "--slowest, --graph";
}

std::string files_and_next_step(const SummaryFiles& files, const std::string& options,
                                const TextStyle& style) {
  if (files.gmon.empty()) return "";
  if (files.companion.empty()) return style.paragraph("Wrote " + files.gmon);
  const std::string program = files.main_executable.empty()
                                  ? ""
                                  : fmt::format(" (for {})", file_name(files.main_executable));
  const std::string argument = files.gmon == "gmon.out" ? "" : " " + shell_word(files.gmon);
  return style.paragraph(fmt::format("Wrote {}{} and {}", files.gmon, program, files.companion),
                         Tone::Plain, 6) +
         style.paragraph(
             fmt::format("Next: sprof report{}   (add {}, or -o profile.html)", argument, options),
             Tone::Plain, 6);
}

}  // namespace

std::string recording_summary(const Profile& profile, const SummaryFiles& files,
                              const TextStyle& style) {
  std::optional<Profile> folded;
  if (has_kernel_frames(profile) || has_python_frames(profile)) {
    fold_kernel_frames(folded.emplace(profile));
    fold_interpreter_frames(*folded);
  }
  const CallGraph graph(folded ? *folded : profile);
  const TextView view{graph, style};
  std::vector<std::string> figures = quality_figures(graph);
  figures.front().insert(0, "sprof: ");
  std::vector<std::string> tables = {
      flat_table(view, summary_rows(graph)).render(style),
      durations_table(view, rank_timed_functions(graph, {.top = kSummaryRows})).render(style)};
  if (const std::vector<MeasureId> others = other_measures_to_show(profile.recording);
      !others.empty()) {
    Profile copy = graph.profile();
    for (const MeasureId measure : others) {
      show_measure(copy, measure);
      tables.push_back(measure_summary(copy, style));
    }
  }
  std::erase(tables, "");
  std::string text = join_figures(figures, style);
  for (const std::string& table : tables) text += '\n' + table;
  return text + (tables.empty() ? "" : "\n") + view.notes() + time_held_stopped(graph, style) +
         files_and_next_step(files, options_to_try(profile), style);
}

}  // namespace sprof
