#include "report/text/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "profile/kernel_frames.hpp"
#include "report/quality.hpp"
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

std::string files_and_next_step(const SummaryFiles& files, const TextStyle& style) {
  if (files.gmon.empty()) return "";
  if (files.companion.empty()) return style.paragraph("Wrote " + files.gmon);
  const std::string program = files.main_executable.empty()
                                  ? ""
                                  : fmt::format(" (for {})", file_name(files.main_executable));
  const std::string argument = files.gmon == "gmon.out" ? "" : " " + shell_word(files.gmon);
  return style.paragraph(fmt::format("Wrote {}{} and {}", files.gmon, program, files.companion),
                         Tone::Plain, 6) +
         style.paragraph(fmt::format("Next: sprof report{}   (add --graph, --lines, or -o "
                                     "profile.html)",
                                     argument),
                         Tone::Plain, 6);
}

}  // namespace

std::string recording_summary(const Profile& profile, const SummaryFiles& files,
                              const TextStyle& style) {
  std::optional<Profile> folded;
  if (has_kernel_frames(profile)) fold_kernel_frames(folded.emplace(profile));
  const CallGraph graph(folded ? *folded : profile);
  const TextView view{graph, style};
  std::vector<std::string> figures = quality_figures(graph);
  figures.front().insert(0, "sprof: ");
  const std::string table = flat_table(view, summary_rows(graph)).render(style);
  return join_figures(figures, style) + (table.empty() ? "" : '\n' + table + '\n') + view.notes() +
         files_and_next_step(files, style);
}

}  // namespace sprof
