#include "report/text/text_view.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/unicode.hpp"
#include "report/quality.hpp"

namespace sprof {

TextTable::Cell TextView::amount(int64_t weight) const {
  if (!graph.has_time()) return {};
  return {format.amount(weight), weight == 0 ? Tone::Faint : Tone::Plain};
}

TextTable::Cell TextView::share(int64_t weight, bool shows_heat) const {
  if (!graph.has_time()) return {};
  const bool is_toned = shows_heat || weight == 0;
  return {format.share(weight), is_toned ? tone_of_share(format.fraction(weight)) : Tone::Plain};
}

TextTable::Cell TextView::waiting(const Cost& cost) const {
  return profile().recording.shows_wall_time() ? amount(cost.waiting) : TextTable::Cell();
}

TextTable::Cell TextView::runnable(const Cost& cost) const {
  return graph.totals().sampled.runnable > 0 ? amount(cost.runnable) : TextTable::Cell();
}

TextTable::Cell TextView::kernel(const Cost& cost) const {
  const Recording& recording = profile().recording;
  const bool is_known = recording.measures_time() && graph.totals().sampled.kernel > 0;
  return is_known ? amount(cost.kernel) : TextTable::Cell();
}

TextTable::Cell TextView::error(const Cost& cost) const {
  if (cost.variance <= 0) return {};
  return {(style.unicode ? "±" : "+-") + format.amount(standard_error(cost)), Tone::Faint};
}

TextTable::Cell TextView::function(CallGraph::NodeId id) const {
  const CallGraph::Node& node = graph.nodes()[id];
  std::string text = graph.display_name(id);
  if (node.cycle != 0 && node.calls) text += fmt::format(" <cycle {}>", node.cycle);
  return {text, node.is_gap ? Tone::Warning : Tone::Plain};
}

TextTable::Cell TextView::module(CallGraph::NodeId node) const {
  return {profile().module_name(graph.nodes()[node].module), Tone::Faint};
}

std::string TextView::timed(uint64_t cycles, bool is_estimate, uint64_t calls) const {
  if (calls == 0) return "";
  return (is_estimate ? "~" : "") +
         format_duration(graph.seconds_of_cycles(cycles) / static_cast<double>(calls));
}

std::string join_figures(const std::vector<std::string>& figures, const TextStyle& style) {
  std::string text;
  std::string line;
  for (const std::string& figure : figures) {
    if (!line.empty()) line += ',';
    if (style.width != 0 && !line.empty() && line.size() + figure.size() + 2 > style.width) {
      text += style.paragraph(std::exchange(line, ""));
    }
    line += (line.empty() ? "" : " ") + figure;
  }
  return text + style.paragraph(line);
}

std::string TextView::notes() const {
  std::string text;
  for (const std::string& note : quality_notes(graph)) {
    text += style.paragraph(note_line(note), says_incomplete(note) ? Tone::Hot : Tone::Warning, 6);
  }
  return text;
}

std::string TextView::header() const {
  std::string title = displayable(profile_title(profile().recording));
  if (style.width != 0) title = style.elide(title, style.width);
  return (title.empty() ? "" : style.paint(Tone::Strong, title) + '\n') +
         join_figures(quality_figures(graph), style) + notes();
}

std::string TextView::legend(std::string_view text) const {
  if (brief) return "";
  TextStyle prose = style;
  prose.width = style.width != 0 ? std::min<size_t>(style.width, 100) : 100;
  return '\n' + prose.paragraph(text, Tone::Faint);
}

std::string TextView::omitted(size_t count, const char* noun) const {
  if (count == 0) return "";
  return style.paragraph(
      fmt::format("({} not shown; --top 0 lists all)", format_count(count, noun)), Tone::Faint);
}

}  // namespace sprof
