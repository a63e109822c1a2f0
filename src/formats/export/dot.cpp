#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/unicode.hpp"
#include "formats/export/exports.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

constexpr size_t kDotNodes = 80;  // More take minutes to lay out, and cannot be read.
constexpr size_t kDotEdges = 400;
constexpr size_t kDotLabelColumns = 120;

// Inside quotes, dot still expands backslash sequences and HTML entities.
std::string dot_text(std::string_view text) {
  const std::string whole = displayable(text);
  const std::string_view shown = first_columns(whole, kDotLabelColumns);
  std::string escaped;
  for (const char character : shown) {
    if (character == '"' || character == '\\') escaped += '\\';
    escaped += character;
    if (character == '&') escaped += "amp;";
  }
  return shown.size() < whole.size() ? escaped + "..." : escaped;
}

std::string dot_node(const CallGraph& graph, CallGraph::NodeId id, const WeightFormat& format) {
  const CallGraph::Node& node = graph.nodes()[id];
  std::string label = dot_text(node.name);
  if (graph.has_time()) {
    label += fmt::format("\\nself {} ({})\\ntotal {} ({})", format.amount(node.self.weight),
                         format.share(node.self.weight), format.amount(node.total.weight),
                         format.share(node.total.weight));
  }
  if (node.calls) label += "\\n" + format_count(*node.calls, "call");
  const double heat = std::sqrt(format.fraction(node.self.weight));
  return fmt::format("  n{} [label=\"{}\" fontsize={:.0f} fillcolor=\"0.05 {:.2f} 1.0\"];\n", id,
                     label, 10 + 12 * heat, 0.03 + 0.7 * heat);
}

std::string dot_edge(const CallGraph::Edge& edge, const WeightFormat& format) {
  std::string label = edge.cost.weight > 0 ? " " + format.amount(edge.cost.weight) : "";
  if (edge.calls) label += (label.empty() ? " " : "\\n ") + format_count(*edge.calls, "call");
  return fmt::format("  n{} -> n{} [label=\"{}\" penwidth={:.1f}];\n", edge.caller, edge.callee,
                     label, 0.6 + 4 * format.fraction(edge.cost.weight));
}

}  // namespace

std::string write_dot(const CallGraph& graph, Ranking ranking) {
  const bool is_automatic = ranking.top == 0;
  if (is_automatic) ranking.top = kDotNodes;
  const RankedFunctions ranked = rank_functions(graph, ranking, SortKey::Total);
  std::vector<bool> is_drawn(graph.nodes().size());
  for (const CallGraph::NodeId node : ranked.nodes) is_drawn[node] = true;
  std::vector<const CallGraph::Edge*> edges;
  for (const CallGraph::Edge& edge : graph.edges()) {
    if (is_drawn[edge.caller] && is_drawn[edge.callee]) edges.push_back(&edge);
  }
  std::stable_sort(edges.begin(), edges.end(), [](const auto* a, const auto* b) {
    return std::pair(a->cost.weight, a->calls) > std::pair(b->cost.weight, b->calls);
  });
  const size_t omitted_edges = keep_top(edges, is_automatic ? kDotEdges : 0);

  const Recording& recording = graph.profile().recording;
  const WeightFormat format(recording, graph.totals().weight());
  std::string title =
      fmt::format("{}\\n{} of {}", dot_text(recording.command),
                  format.amount(graph.totals().weight()), dot_text(measure_name(recording)));
  title += format.error_remark(graph.totals().sampled);
  if (graph.is_estimate()) title += "; totals are estimates";
  if (ranked.omitted > 0) title += "; " + format_count(ranked.omitted, "function") + " not shown";
  if (omitted_edges > 0) title += "; " + format_count(omitted_edges, "light arc") + " not shown";

  std::string text = fmt::format(
      "digraph profile {{\n"
      "  graph [label=\"{}\" labelloc=t fontname=Helvetica];\n"
      "  node [shape=box style=\"filled,rounded\" fontname=Helvetica color=gray40];\n"
      "  edge [fontname=Helvetica fontsize=10 color=gray40];\n",
      title);
  for (const CallGraph::NodeId node : ranked.nodes) text += dot_node(graph, node, format);
  for (const CallGraph::Edge* edge : edges) text += dot_edge(*edge, format);
  return text + "}\n";
}

}  // namespace sprof
