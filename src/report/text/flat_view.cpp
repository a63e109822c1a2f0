#include <algorithm>

#include "report/text/call_views.hpp"
#include "report/text/text_view.hpp"

namespace sprof {

TextTable flat_table(const TextView& view, const std::vector<CallGraph::NodeId>& nodes) {
  using Kind = TextTable::Kind;
  TextTable table({{"self"},
                   {"error", Kind::Number, 2},
                   {"self%", Kind::Number, 1},
                   {"total", Kind::Number, 3},
                   {"error", Kind::Number, 6},
                   {"total%", Kind::Number, 5},
                   {"kernel", Kind::Number, 5},
                   {"runnable", Kind::Number, 4},
                   {"waiting", Kind::Number, 2},
                   {"instructions"},
                   {"calls"},
                   {"timed self", Kind::Number, 4},
                   {"timed total"},
                   {"per call", Kind::Number, 1},
                   {"function", Kind::Text},
                   {"module", Kind::Text, 6}});
  const Recording& recording = view.profile().recording;
  for (const CallGraph::NodeId id : nodes) {
    const CallGraph::Node& node = view.graph.nodes()[id];
    const uint64_t calls = node.calls.value_or(0);
    std::string timed_self, timed_total, per_call;
    if (const auto& timing = node.timing) {
      timed_self = view.timed(timing->self_cycles, timing->is_estimate);
      timed_total = view.timed(timing->total_cycles, timing->is_estimate);
      per_call = view.timed(timing->total_cycles, timing->is_estimate, calls);
    } else if (calls > 0 && node.total.weight > 0 && recording.measures_time() &&
               !recording.is_filtered) {
      per_call = format_duration(to_seconds(node.total.weight) / static_cast<double>(calls));
    }
    table.add({view.amount(node.self.weight),
               view.error(node.self),
               view.share(node.self.weight),
               view.amount(node.total.weight),
               view.error(node.total),
               view.share(node.total.weight, false),
               view.kernel(node.total),
               view.runnable(node.total),
               view.waiting(node.total),
               view.instructions(node.instructions),
               count_cell(node.calls),
               {timed_self},
               {timed_total},
               {per_call},
               view.function(id),
               view.module(id)});
  }
  return table;
}

std::string flat_view(const TextView& view) {
  const RankedFunctions ranked = rank_functions(view.graph, view.ranking);
  if (ranked.nodes.empty()) return "Nothing was sampled or counted.\n";

  const std::vector<CallGraph::Node>& nodes = view.graph.nodes();
  std::string legend;
  const Recording& recording = view.profile().recording;
  if (recording.measure().is_counted && !view.graph.is_estimate()) {
    legend =
        "self: in the function itself. total: with what was inlined into it, but not its calls. ";
  } else if (view.graph.has_time()) {
    legend = "self: in the function itself. total: with all it calls. ";
  }
  if (recording.find_blocks() && !recording.measure().is_counted) {
    legend += "instructions: executed in the function itself; --sample-type blocks ranks by them. ";
  }
  const Cost& sampled = view.graph.totals().sampled;
  if (sampled.variance > 0) legend += "error: the standard error of the estimate before it. ";
  if (!view.kernel(sampled).text.empty())
    legend += "kernel: the part of total spent in the kernel. ";
  if (sampled.runnable > 0) {
    legend += "runnable: the part of total spent waiting for a CPU. ";
  }
  if (recording.shows_wall_time()) {
    legend += "waiting: the part of total spent asleep. ";
  }
  if (view.profile().has_calls()) {
    legend += "calls: counted, not sampled. per call: total / calls. ";
  }
  if (recording.cycles_per_second > 0) {
    legend += "timed: elapsed between entry and exit, less the probes' own cost. ";
  }
  if (std::any_of(nodes.begin(), nodes.end(),
                  [](const auto& node) { return node.timing && node.timing->is_estimate; })) {
    legend += "~: an estimate, taken through breakpoints. ";
  }
  std::string durations =
      durations_table(view, rank_timed_functions(view.graph, view.ranking)).render(view.style);
  if (!durations.empty()) {
    durations.insert(0, "\n");
    legend += "least to most: the lengths of single calls; --slowest shows the longest. ";
  }
  if (!legend.empty()) legend.pop_back();
  return flat_table(view, ranked.nodes).render(view.style) +
         view.omitted(ranked.omitted, "function") + durations + view.legend(legend);
}

}  // namespace sprof
