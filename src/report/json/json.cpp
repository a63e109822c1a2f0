#include "report/json/json.hpp"

#include "profile/activity/lock_waits.hpp"
#include "profile/breakdowns.hpp"
#include "profile/units.hpp"
#include "report/json/calls_json.hpp"
#include "report/json/json_values.hpp"
#include "report/percentiles.hpp"
#include "report/quality.hpp"

namespace sprof {
namespace {

class JsonReport {
 public:
  JsonReport(const CallGraph& graph, const std::vector<CallGraph::NodeId>& listed)
      : graph_(graph),
        profile_(graph.profile()),
        recording_(profile_.recording),
        ids_(graph.nodes().size()) {
    for (size_t id = 0; id < listed.size(); ++id) ids_[listed[id]] = id;
  }

  bool lists(CallGraph::NodeId node) const { return ids_[node].has_value(); }

  Json summary() const {
    const Totals& totals = graph_.totals();
    const bool has_counts = totals.sampled.samples > 0 || totals.sampled.weight == 0;
    const auto cpu = recording_.kernel_cpu;
    const auto stopped = recording_.stopped;
    const nanoseconds start = recording_.start.time_since_epoch();
    return {
        {"clock", or_null(name_of(recording_.clock))},
        {"samples", if_known(has_counts, totals.sampled.samples)},
        {"complete_stacks", if_known(has_counts, totals.whole_stacks)},
        {"lost_samples", recording_.lost_samples},
        {"overflow_samples", profile_.histogram.overflow()},
        {"saturated_samples", profile_.histogram.saturated()},
        {"sampled_seconds", seconds(totals.sampled.weight)},
        {"unsampled_seconds", seconds(totals.unsampled)},
        {"waiting_seconds", waiting(totals.sampled)},
        {"runnable_seconds", runnable(totals.sampled)},
        {"cpu_seconds", cpu ? Json(to_seconds(cpu->count())) : Json()},
        {"duration_seconds",
         if_known(recording_.duration.count() > 0, to_seconds(recording_.duration.count()))},
        {"stopped_seconds", stopped ? Json(to_seconds(stopped->count())) : Json()},
        {"start_unix_seconds", if_known(start.count() != 0, to_seconds(start.count()))},
        {"measure", recording_.measure().name},
        {"unit", recording_.measures_time() ? "seconds" : recording_.measure().unit},
        {"value", if_known(!recording_.measures_time(), totals.weight())},
        {"value_error", if_known(recording_.measure().is_estimate, standard_error(totals.sampled))},
        {"frequency", if_known(recording_.frequency != 0, recording_.frequency)},
        {"unwinder", or_null(name_of(recording_.unwinder))},
        {"command", or_null(recording_.command)},
        {"labels", recording_.labels},
        {"checkpoint", recording_.is_checkpoint},
        {"incomplete", recording_.is_incomplete()},
        {"totals_are_estimates", graph_.is_estimate()},
        {"notes", quality_notes(graph_)}};
  }

  Json function(CallGraph::NodeId id) const {
    const CallGraph::Node& node = graph_.nodes()[id];
    const ProbedFunction::Timing timing = node.timing.value_or(ProbedFunction::Timing());
    const auto timed = [&](auto value) { return if_known(node.timing.has_value(), value); };
    Json row = {
        {"id", or_null(ids_[id])},
        {"name", node.plain_name},
        {"full_name", node.full_name},
        {"symbol", node.is_marker() ? Json() : or_null(node.system_name)},
        {"display_name", graph_.display_name(id)},
        {"kind", name_of(node.kind)},
        {"module", or_null(profile_.module_name(node.module))},
        {"file", or_null(node.file)},
        {"line", if_known(node.line != 0, node.line)},
        {"self_seconds", seconds(node.self.weight)},
        {"total_seconds", seconds(node.total.weight)},
        {"waiting_seconds", waiting(node.total)},
        {"runnable_seconds", runnable(node.total)},
        {"kernel_seconds", recording_.has_kernel_time ? seconds(node.total.kernel) : Json()},
        {"self_samples", if_known(graph_.totals().sampled.samples > 0, node.self.samples)},
        {"calls", or_null(node.calls)},
        {"instructions", or_null(node.instructions)},
        {"recursive_calls", if_known(node.calls.has_value(), node.recursive_calls)},
        {"cycle", if_known(node.cycle != 0, node.cycle)},
        {"exits", timed(timing.exits)},
        {"calls_out", timed(timing.calls_out)},
        {"returns_in", timed(timing.returns_in)},
        {"timed_total_seconds", timed(graph_.seconds_of_cycles(timing.total_cycles))},
        {"timed_self_seconds", timed(graph_.seconds_of_cycles(timing.self_cycles))},
        {"timed_total_cycles", timed(timing.total_cycles)},
        {"timed_self_cycles", timed(timing.self_cycles)},
        {"timed_is_estimate", timed(timing.is_estimate)}};
    const bool has_durations = !timing.durations.empty();
    for (const Percentile& percentile : kPercentiles) {
      row[percentile.key] =
          has_durations ? Json(to_seconds(percentile.of(timing.durations).count())) : Json();
    }
    row["timed_complete_from_seconds"] =
        if_known(has_durations, to_seconds(timing.complete_from.count()));
    add_value(row, "self_", node.self);
    add_value(row, "total_", node.total);
    return row;
  }

  Json arc(const CallGraph::Edge& edge) const {
    const auto cycles = edge.timed_cycles;
    Json row = {{"caller", graph_.nodes()[edge.caller].plain_name},
                {"callee", graph_.nodes()[edge.callee].plain_name},
                {"caller_id", or_null(ids_[edge.caller])},
                {"callee_id", or_null(ids_[edge.callee])},
                {"seconds", seconds(edge.cost.weight)},
                {"calls", or_null(edge.calls)},
                {"timed_seconds", cycles ? Json(graph_.seconds_of_cycles(*cycles)) : Json()}};
    add_value(row, "", edge.cost);
    return row;
  }

  Json thread(const ThreadCost& cost) const {
    const ProfiledThread& thread = profile_.threads[cost.thread];
    Json row = {{"pid", if_known(thread.pid != 0, thread.pid)},
                {"tid", if_known(thread.tid != 0, thread.tid)},
                {"name", or_null(thread.name)},
                {"process", or_null(thread.process_name)},
                {"process_title", or_null(thread.process_title)},
                {"labels", thread.labels},
                {"samples", cost.cost.samples},
                {"seconds", seconds(cost.cost.weight)},
                {"waiting_seconds", waiting(cost.cost)},
                {"runnable_seconds", runnable(cost.cost)}};
    add_value(row, "", cost.cost);
    return row;
  }

  Json line(const LineCost& line) const {
    Json row = {{"function", graph_.nodes()[line.function].plain_name},
                {"file", or_null(line.file)},
                {"line", if_known(line.line != 0, line.line)},
                {"self_seconds", seconds(line.self.weight)},
                {"total_seconds", seconds(line.total.weight)},
                {"calls", or_null(line.calls)},
                {"instructions", or_null(line.instructions)}};
    add_value(row, "self_", line.self);
    add_value(row, "total_", line.total);
    return row;
  }

  Json region(const Histogram::Region& region) const {
    Json bins = Json::array();
    for (const auto& [bin, samples] : region.bins) {
      const ElfRange range = profile_.histogram.range_of(region, bin);
      bins.push_back({{"index", bin},
                      {"start", range.start.value},
                      {"end", range.end.value},
                      {"samples", samples}});
    }
    return {{"module", profile_.module_name(region.module)},
            {"start", region.range.start.value},
            {"end", region.range.end.value},
            {"scale", if_known(region.scale != Histogram::kTwoByteBins, region.scale)},
            {"counter_bits", profile_.histogram.counter_bits()},
            {"bins", std::move(bins)}};
  }

  Json spread(const Spread& spread, const Spread::Row& row) const {
    const auto figures = [&](const CostRange& range) -> Json {
      return {{"least", amount_json(recording_, range.least)},
              {"mean", amount_json(recording_, spread.mean(range))},
              {"most", amount_json(recording_, range.most)},
              {"most_in", if_known(range.most > 0, spread.members[range.most_in])}};
    };
    const CallGraph::Node& node = graph_.nodes()[row.function];
    return {{"function", node.plain_name},
            {"function_id", or_null(ids_[row.function])},
            {"module", or_null(profile_.module_name(node.module))},
            {"across", spread.noun()},
            {"count", spread.members.size()},
            {"self", figures(row.self)},
            {"total", figures(row.total)}};
  }

 private:
  // For measures other than time.
  void add_value(Json& row, const std::string& prefix, const Cost& cost) const {
    if (!recording_.measures_time()) row[prefix + "value"] = cost.weight;
    if (recording_.measure().is_estimate) {
      row[prefix.empty() ? "value_error" : prefix + "error"] = standard_error(cost);
    }
  }

  Json seconds(int64_t weight) const {
    return if_known(graph_.has_time() && recording_.measures_time(), to_seconds(weight));
  }
  Json waiting(const Cost& cost) const {
    return if_known(recording_.shows_wall_time(), to_seconds(cost.waiting));
  }
  Json runnable(const Cost& cost) const {
    return if_known(recording_.shows_wall_time() && recording_.has_runnable_time,
                    to_seconds(cost.runnable));
  }

  const CallGraph& graph_;
  const Profile& profile_;
  const Recording& recording_;
  std::vector<std::optional<size_t>> ids_;  // By node: its place among the functions listed.
};

}  // namespace

std::string json_report(const CallGraph& graph, const Ranking& ranking, const JsonExtras& extras) {
  const std::vector<CallGraph::NodeId> functions = rank_functions(graph, ranking).nodes;
  const JsonReport report(graph, functions);
  std::vector<CallGraph::EdgeId> arcs;
  for (const CallGraph::NodeId node : functions) {
    for (const CallGraph::EdgeId edge : graph.nodes()[node].callers) {
      if (report.lists(graph.edges()[edge].caller)) arcs.push_back(edge);
    }
  }

  std::string text = json_opening(report.summary());
  append_json_rows(text, "functions", functions, [&](auto node) { return report.function(node); });
  append_json_rows(text, "arcs", arcs, [&](auto edge) { return report.arc(graph.edges()[edge]); });
  append_json_rows(text, "threads", thread_costs(graph),
                   [&](auto& row) { return report.thread(row); });
  if (extras.lines) {
    std::vector<LineCost> lines = ranked_lines(graph, ranking);
    keep_top(lines, ranking.top);
    append_json_rows(text, "lines", lines, [&](auto& row) { return report.line(row); });
  }
  if (extras.histogram) {
    append_json_rows(text, "regions", graph.profile().histogram.regions(),
                     [&](auto& row) { return report.region(row); });
  }
  if (extras.spread) {
    std::vector<Spread::Row> rows = extras.spread->rows;
    keep_top(rows, ranking.top);
    append_json_rows(text, "spread", rows,
                     [&](auto& row) { return report.spread(*extras.spread, row); });
  }
  if (has_lock_holders(graph.profile())) append_lock_waits_json(text, graph);
  if (extras.slowest != nullptr) append_slow_calls_json(text, graph, *extras.slowest, ranking.top);
  return text + "}\n";
}

}  // namespace sprof
