#include "profile/compare/gate.hpp"
#include "report/json/json.hpp"
#include "report/json/json_values.hpp"
#include "report/percentiles.hpp"
#include "report/quality.hpp"

namespace sprof {
namespace {

Json change_json(const ProfileDiff& diff, const Change& change) {
  const bool is_known = diff.compares_time();
  const auto value = [&](int64_t weight) {
    return if_known(is_known, amount_json(diff.after().profile().recording, weight));
  };
  const std::optional<int64_t> noise = diff.noise(change);
  return {{"before", value(change.before.weight)},
          {"after", value(change.after.weight)},
          {"change", value(change.difference())},
          {"noise", noise ? value(*noise) : Json()},
          {"significant", if_known(is_known && noise, diff.exceeds_noise(change))}};
}

Json percentile_change_json(const ProfileDiff::Function& function, const Percentile& percentile) {
  const bool has_before = !function.durations_before.empty();
  const bool has_after = !function.durations_after.empty();
  if (!has_before && !has_after) return {};
  const nanoseconds before = has_before ? percentile.of(function.durations_before) : nanoseconds();
  const nanoseconds after = has_after ? percentile.of(function.durations_after) : nanoseconds();
  return {{"before", if_known(has_before, to_seconds(before.count()))},
          {"after", if_known(has_after, to_seconds(after.count()))},
          {"change", if_known(has_before && has_after, to_seconds((after - before).count()))}};
}

}  // namespace

std::string diff_json(const ProfileDiff& diff, const Ranking& ranking) {
  std::vector<const ProfileDiff::Function*> rows =
      diff.ranked(ranking.sort.value_or(SortKey::Self));
  keep_top(rows, ranking.top);
  const Measure& measure = diff.after().profile().recording.measure();
  const Json summary = {{"unit", measure.is_time() ? "seconds" : measure.unit},
                        {"measure", measure.name},
                        {"before_runs", diff.runs_before()},
                        {"after_runs", diff.runs_after()},
                        {"uncounted_modules",
                         if_known(measure.is_counted, uncounted_modules(diff.after().profile()))},
                        {"total", change_json(diff, diff.whole())},
                        {"incomplete", diff.is_incomplete()},
                        {"before_notes", quality_notes(diff.before())},
                        {"after_notes", quality_notes(diff.after())}};
  std::string text = json_opening(summary);
  append_json_rows(text, "functions", rows, [&](const ProfileDiff::Function* function) {
    Json row = {{"name", function->plain_name},
                {"display_name", function->name},
                {"module", or_null(function->module)},
                {"self", change_json(diff, function->self)},
                {"total", change_json(diff, function->total)},
                {"calls",
                 {{"before", or_null(function->calls_before)},
                  {"after", or_null(function->calls_after)},
                  {"change", or_null(function->call_difference())}}}};
    for (const Percentile& percentile : kPercentiles)
      row[percentile.key] = percentile_change_json(*function, percentile);
    return row;
  });
  return text + "}\n";
}

}  // namespace sprof
