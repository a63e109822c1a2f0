#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "base/unicode.hpp"
#include "formats/export/exports.hpp"
#include "profile/breakdowns.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

// The format spells out a name once, as "(3) name", and gives just "(3)" from then on.
class CompressedNames {
 public:
  std::string operator()(std::string_view name) {
    const auto [entry, is_new] = ids_.try_emplace(std::string(name), ids_.size() + 1);
    if (!is_new) return fmt::format("({})", entry->second);
    return fmt::format("({}) {}", entry->second, name.empty() ? "???" : displayable(name));
  }

 private:
  std::unordered_map<std::string, size_t> ids_;
};

class CallgrindWriter {
 public:
  explicit CallgrindWriter(const CallGraph& graph)
      : graph_(graph), costs_(line_costs(graph, graph.shows_inline_frames())) {
    find_sampled_calls();
    find_counted_calls();
  }

  std::string write() {
    const Recording& recording = graph_.profile().recording;
    text_ = fmt::format(
        "# callgrind format\nversion: 1\ncreator: sprof\ncmd: {}\n"
        "desc: Calls: exact where they were counted, else 1\n{}"
        "positions: line\nevents: {}\nsummary: {}\n",
        displayable(recording.command), describe_measure(),
        recording.measures_time() ? "Nanoseconds" : "Value", graph_.totals().weight());

    std::vector<uint32_t> order(costs_.lines.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
      return costs_.lines[a].function < costs_.lines[b].function;
    });
    std::optional<CallGraph::NodeId> current;
    for (const uint32_t line : order) {
      if (current != costs_.lines[line].function) start_function(costs_.lines[line].function);
      current = costs_.lines[line].function;
      write_line(line);
    }
    for (CallGraph::NodeId node = 0; node < graph_.nodes().size(); ++node) {
      if (!graph_.nodes()[node].is_gap) continue;
      start_function(node);
      text_ += fmt::format("0 {}\n", graph_.nodes()[node].self.weight);
    }
    return std::move(text_);
  }

 private:
  struct Call {
    int64_t weight = 0;
    uint64_t count = 0;
  };

  std::string describe_measure() const {
    const Recording& recording = graph_.profile().recording;
    if (recording.measures_time()) return "";
    const Totals& totals = graph_.totals();
    return fmt::format("desc: Value: {}{}\n", displayable(measure_name(recording)),
                       WeightFormat(recording, totals.weight()).error_remark(totals.sampled));
  }

  // Readers add up the calls into a function for its total, so only the call that first enters
  // it on a stack carries time.
  void find_sampled_calls() {
    if (graph_.is_estimate()) return;
    const FrameTree& tree = costs_.tree;
    const auto function_at = [&](auto node) { return costs_.lines[tree.key(node)].function; };
    const std::vector<bool> is_first = tree.outermost(function_at);
    for (FrameTree::NodeId node = 0; node < tree.size(); ++node) {
      if (tree.parent(node) == FrameTree::kTop) continue;
      Call& call = calls_[{tree.key(tree.parent(node)), function_at(node)}];
      if (is_first[node]) call.weight += tree.total(node).weight;
    }
  }

  void find_counted_calls() {
    const std::vector<Arc>& arcs = graph_.profile().arcs;
    std::map<std::pair<CallGraph::NodeId, CallGraph::NodeId>, double> weight_per_call;
    for (const CallGraph::Edge& edge : graph_.edges()) {
      if (!graph_.is_estimate() || edge.calls.value_or(0) == 0) continue;
      weight_per_call[{edge.caller, edge.callee}] =
          static_cast<double>(edge.cost.weight) / static_cast<double>(*edge.calls);
    }
    for (size_t index = 0; index < arcs.size(); ++index) {
      const uint32_t line = costs_.line_of_arc[index];
      const CallGraph::NodeId callee = graph_.node_at(arcs[index].callee);
      Call& call = calls_[{line, callee}];
      call.count += arcs[index].calls;
      call.weight += static_cast<int64_t>(weight_per_call[{costs_.lines[line].function, callee}] *
                                          static_cast<double>(arcs[index].calls));
    }
  }

  std::string object_of(const CallGraph::Node& node) {
    return objects_(node.module == kNoModule ? "" : graph_.profile().modules[node.module].path);
  }

  void start_function(CallGraph::NodeId id) {
    const CallGraph::Node& node = graph_.nodes()[id];
    text_ += fmt::format("\nob={}\nfl={}\nfn={}\n", object_of(node), files_(node.file),
                         functions_(node.name));
    file_ = node.file;
  }

  void write_line(uint32_t index) {
    const LineCost& line = costs_.lines[index];
    if (line.file != file_) text_ += fmt::format("fi={}\n", files_(line.file));
    file_ = line.file;
    text_ += fmt::format("{} {}\n", line.line, line.self.weight);
    for (auto call = calls_.lower_bound({index, 0});
         call != calls_.end() && call->first.first == index; ++call) {
      const CallGraph::Node& callee = graph_.nodes()[call->first.second];
      // With a count of zero, callgrind_annotate would take the cost for the caller's own.
      text_ += fmt::format("cob={}\ncfi={}\ncfn={}\ncalls={} {}\n{} {}\n", object_of(callee),
                           files_(callee.file), functions_(callee.name),
                           std::max<uint64_t>(call->second.count, 1), callee.line, line.line,
                           call->second.weight);
    }
  }

  const CallGraph& graph_;
  LineCosts costs_;
  std::map<std::pair<uint32_t, CallGraph::NodeId>, Call> calls_;  // By line and callee.
  CompressedNames objects_;
  CompressedNames files_;
  CompressedNames functions_;
  std::string_view file_;
  std::string text_;
};

}  // namespace

std::string write_callgrind(const CallGraph& graph) {
  return CallgrindWriter(graph).write();
}

}  // namespace sprof
