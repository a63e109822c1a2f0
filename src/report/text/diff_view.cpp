#include "report/text/diff_view.hpp"

#include <fmt/core.h>

#include "report/change_format.hpp"
#include "report/percentiles.hpp"
#include "report/quality.hpp"
#include "report/text/text_view.hpp"

namespace sprof {
namespace {

std::string side_of_diff(const char* name, const CallGraph& graph, const TextStyle& style) {
  std::vector<std::string> figures = quality_figures(graph);
  const std::string title = profile_title(graph.profile().recording);
  if (!title.empty()) figures.insert(figures.begin(), style.elide(title, 40));
  figures.front().insert(0, name);
  return join_figures(figures, style) + TextView{graph, style}.notes();
}

std::string call_change(const ProfileDiff::Function& function) {
  const std::optional<int64_t> difference = function.call_difference();
  if (difference) return *difference == 0 ? "0" : fmt::format("{:+}", *difference);
  return function.calls_after ? "new" : function.calls_before ? "gone" : "";
}

TextTable diff_table(const ProfileDiff& diff, const std::vector<const ProfileDiff::Function*>& rows,
                     Change ProfileDiff::Function::*part) {
  using Kind = TextTable::Kind;
  const ChangeFormat format(diff);
  TextTable table({{"before", Kind::Number, 3},
                   {"after", Kind::Number, 2},
                   {"change"},
                   {"change%", Kind::Number, 4},
                   {"verdict"},
                   {"total change", Kind::Number, 6},
                   {"calls", Kind::Number, 5},
                   {"call change"},
                   {"function", Kind::Text},
                   {"module", Kind::Text, 7}});
  for (const ProfileDiff::Function* function : rows) {
    const Change& change = function->*part;
    const auto tone_of = [&](const Change& each) {
      return !diff.exceeds_noise(each) ? Tone::Faint
             : each.difference() > 0   ? Tone::Hot
                                       : Tone::Good;
    };
    TextTable::Row row = {{format.amount(change.before.weight)},
                          {format.amount(change.after.weight)},
                          {format.difference(change), tone_of(change)},
                          {format.relative(change), tone_of(change)},
                          {format.verdict(change), tone_of(change)},
                          {&change == &function->total ? "" : format.difference(function->total),
                           diff.exceeds_noise(function->total) ? Tone::Plain : Tone::Faint}};
    if (!diff.compares_time()) row.assign(row.size(), {});
    row.insert(row.end(),
               {count_cell(function->calls_after),
                {diff.compares_calls() ? call_change(*function) : ""},
                {function->name, diff.exceeds_noise(change) ? Tone::Strong : Tone::Plain},
                {function->module, Tone::Faint}});
    table.add(std::move(row));
  }
  return table;
}

TextTable durations_diff_table(const ProfileDiff& diff, const Ranking& ranking) {
  using Kind = TextTable::Kind;
  TextTable table({{"timed calls", Kind::Text},
                   {"least", Kind::Number, 2},
                   {"median"},
                   {"p90", Kind::Number, 1},
                   {"p99"},
                   {"most"},
                   {"function", Kind::Text}});
  std::vector<const ProfileDiff::Function*> functions =
      diff.ranked(ranking.sort.value_or(SortKey::Total));
  std::erase_if(functions, [](const ProfileDiff::Function* function) {
    return function->durations_before.empty() || function->durations_after.empty();
  });
  keep_top(functions, ranking.top);
  for (const ProfileDiff::Function* function : functions) {
    TextTable::Row before_row = {{"before"}};
    TextTable::Row after_row = {{"after"}};
    TextTable::Row change_row = {{"change"}};
    for (const Percentile& percentile : kPercentiles) {
      const nanoseconds before = percentile.of(function->durations_before);
      const nanoseconds after = percentile.of(function->durations_after);
      const double change =
          before.count() > 0 ? to_seconds(after.count()) / to_seconds(before.count()) - 1 : 0;
      before_row.push_back({format_length(before)});
      after_row.push_back({format_length(after)});
      change_row.push_back(
          {before.count() > 0 ? fmt::format("{:+.0f}%", change * 100) : "", Tone::Strong});
    }
    before_row.push_back({function->name});
    if (function != functions.front()) table.add({});
    for (const TextTable::Row& row : {before_row, after_row, change_row}) table.add(row);
  }
  return table;
}

}  // namespace

std::string diff_text(const ProfileDiff& diff, const Ranking& ranking, const TextStyle& style,
                      bool brief) {
  const SortKey sort = ranking.sort.value_or(SortKey::Self);
  const auto part =
      sort == SortKey::Total ? &ProfileDiff::Function::total : &ProfileDiff::Function::self;
  std::vector<const ProfileDiff::Function*> rows = diff.ranked(sort);
  std::erase_if(rows, [&](const ProfileDiff::Function* function) {
    const Change& change = function->*part;
    const bool has_time = diff.compares_time() && !(change.before.empty() && change.after.empty());
    return !has_time && !function->calls_before && !function->calls_after;
  });
  const size_t omitted = keep_top(rows, ranking.top);

  const std::string caveat =
      diff.is_incomplete() ? style.paragraph(kIncompleteDiff, Tone::Hot) : "";
  const std::string text = side_of_diff("before: ", diff.before(), style) +
                           side_of_diff("after:  ", diff.after(), style) + '\n' + caveat +
                           style.paragraph(ChangeFormat(diff).whole(), Tone::Strong) + '\n';
  const TextView view{.graph = diff.after(), .style = style, .brief = brief};
  const Recording& recording = diff.after().profile().recording;
  const char* about_noise =
      diff.has_several_runs() ? "noise: no more than the differences between runs could give. "
      : recording.measure().is_counted ? ""
                                       : "noise: no more than sampling alone could give. ";
  const std::string about_time = fmt::format(
      "Figures are each function's {} {}{}. {}", sort == SortKey::Total ? "total" : "self",
      recording.measures_time() ? "time" : measure_name(recording),
      diff.has_several_runs() ? " in one run, on average" : "", about_noise);
  const std::string durations = durations_diff_table(diff, ranking).render(style);
  return text + diff_table(diff, rows, part).render(style) + view.omitted(omitted, "function") +
         (durations.empty() ? "" : '\n' + durations) +
         view.legend((diff.compares_time() ? about_time : "") +
                     (diff.compares_calls() ? "Calls are exact." : ""));
}

std::vector<std::string> gate_failure_lines(const ProfileDiff& diff, const GateRule& rule,
                                            const GateVerdict& verdict) {
  constexpr size_t kMostBehindTotal = 5;
  const ChangeFormat format(diff);
  std::vector<std::string> lines = {
      rule.is_for_each
          ? fmt::format("{} grew by more than the {:g}% that --fail-above allows each, in {}:",
                        format_count(verdict.functions.size(), "function"), rule.percent,
                        measure_name(diff.after().profile().recording))
          : fmt::format("{}; --fail-above allows {:g}%", format.whole(), rule.percent)};
  for (const ProfileDiff::Function* function : verdict.functions) {
    if (!rule.is_for_each && lines.size() > kMostBehindTotal) break;
    const Change& change = function->self;
    lines.push_back(fmt::format(
        "  {} went from {} to {}: {} ({})", function->name, format.amount(change.before.weight),
        format.amount(change.after.weight), format.difference(change), format.relative(change)));
  }
  return lines;
}

}  // namespace sprof
