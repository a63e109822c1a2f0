#include <fmt/core.h>

#include <algorithm>

#include "report/text/text_view.hpp"

namespace sprof {
namespace {

constexpr size_t kNeighboursInShortList = 10;
constexpr size_t kLongestMemberList = 200;

std::string calls_with_recursion(const CallGraph::Node& node) {
  if (!node.calls) return "";
  if (node.recursive_calls == 0 || node.recursive_calls > *node.calls) {
    return std::to_string(*node.calls);
  }
  return fmt::format("{}+{}", *node.calls - node.recursive_calls, node.recursive_calls);
}

void add_neighbours(TextTable& table, const TextView& view, std::vector<CallGraph::EdgeId> edges,
                    CallGraph::NodeId CallGraph::Edge::*end, const char* prefix) {
  const size_t omitted = keep_top(edges, view.ranking.top != 0 ? kNeighboursInShortList : 0);
  for (const CallGraph::EdgeId id : edges) {
    const CallGraph::Edge& edge = view.graph.edges()[id];
    const auto& timing = view.graph.nodes()[edge.callee].timing;
    TextTable::Cell name = view.function(edge.*end);
    name.prefix = prefix;
    // No time can be shared out within a cycle.
    const bool has_time = !view.graph.is_estimate() || !view.graph.is_within_cycle(edge);
    table.add(
        {has_time ? view.amount(edge.cost.weight) : TextTable::Cell(),
         has_time ? view.share(edge.cost.weight, false) : TextTable::Cell(),
         {},
         view.waiting(edge.cost),
         count_cell(edge.calls),
         {edge.timed_cycles && timing ? view.timed(*edge.timed_cycles, timing->is_estimate) : ""},
         name,
         view.module(edge.*end)});
  }
  if (omitted > 0) {
    table.add(
        {{}, {}, {}, {}, {}, {}, {fmt::format("({} lighter)", omitted), Tone::Faint, prefix}});
  }
}

// Only the cycles of counted functions: stacks show any other recursion as it is.
std::string cycles_text(const TextView& view) {
  struct Cycle {
    int64_t weight = 0;
    uint64_t calls_in = 0;
    uint64_t calls_within = 0;
    std::string members;
  };
  const CallGraph& graph = view.graph;
  std::map<unsigned, Cycle> cycles;
  for (const CallGraph::NodeId id : rank_functions(graph, {}).nodes) {
    const CallGraph::Node& node = graph.nodes()[id];
    if (node.cycle == 0 || !node.calls) continue;
    Cycle& cycle = cycles[node.cycle];
    if (cycle.members.size() < kLongestMemberList) {
      cycle.members += (cycle.members.empty() ? "" : ", ") + node.name;
    } else if (!cycle.members.ends_with("...")) {
      cycle.members += ", ...";
    }
  }
  for (const CallGraph::Edge& edge : graph.edges()) {
    const auto cycle = cycles.find(graph.nodes()[edge.callee].cycle);
    if (cycle == cycles.end()) continue;
    const bool is_within = graph.is_within_cycle(edge);
    (is_within ? cycle->second.calls_within : cycle->second.calls_in) += edge.calls.value_or(0);
    if (!is_within) cycle->second.weight += edge.cost.weight;
  }
  TextTable table({{"total"},
                   {"total%", TextTable::Kind::Number, 1},
                   {"calls in"},
                   {"calls within"},
                   {"cycle"},
                   {"members", TextTable::Kind::Code}});
  for (const auto& [number, cycle] : cycles) {
    table.add({view.amount(cycle.weight),
               view.share(cycle.weight, false),
               {std::to_string(cycle.calls_in)},
               {std::to_string(cycle.calls_within)},
               {std::to_string(number)},
               {cycle.members}});
  }
  return cycles.empty() ? "" : '\n' + table.render(view.style);
}

TextTable graph_table(const TextView& view, const std::vector<CallGraph::NodeId>& nodes) {
  using Kind = TextTable::Kind;
  TextTable table({{"total"},
                   {"total%", Kind::Number, 1},
                   {"self", Kind::Number, 2},
                   {"waiting", Kind::Number, 3},
                   {"calls"},
                   {"timed"},
                   {"function", Kind::Text},
                   {"module", Kind::Text, 4}});
  for (const CallGraph::NodeId id : nodes) {
    const CallGraph::Node& node = view.graph.nodes()[id];
    if (id != nodes.front()) table.add({});
    add_neighbours(table, view, node.callers, &CallGraph::Edge::caller, "  from ");
    TextTable::Row row = {
        view.amount(node.total.weight),
        view.share(node.total.weight, false),
        view.amount(node.self.weight),
        view.waiting(node.total),
        {calls_with_recursion(node)},
        {node.timing ? view.timed(node.timing->total_cycles, node.timing->is_estimate) : ""},
        view.function(id)};
    for (TextTable::Cell& cell : row) cell.tone = Tone::Strong;
    row.push_back(view.module(id));
    table.add(std::move(row));
    add_neighbours(table, view, node.callees, &CallGraph::Edge::callee, "    to ");
  }
  return table;
}

}  // namespace

std::string graph_view(const TextView& view) {
  const RankedFunctions ranked = rank_functions(view.graph, view.ranking, SortKey::Total);
  std::string legend =
      "Each function stands between its callers (from) and its callees (to); their rows give the "
      "part that passed through that call.";
  if (view.profile().has_calls()) {
    legend +=
        " Calls of N+M are N from elsewhere and M from the function itself. Functions of one "
        "cycle call one another.";
  }
  return graph_table(view, ranked.nodes).render(view.style) +
         view.omitted(ranked.omitted, "function") + cycles_text(view) + view.legend(legend);
}

std::string call_pairs_view(const TextView& view) {
  std::vector<CallGraph::Edge> edges = view.graph.edges();
  std::erase_if(edges, [](const CallGraph::Edge& edge) { return !edge.calls; });
  if (edges.empty()) return "No calls were counted: record with --calls GLOB.\n";
  std::stable_sort(edges.begin(), edges.end(),
                   [](const auto& a, const auto& b) { return a.calls > b.calls; });
  const size_t omitted = keep_top(edges, view.ranking.top);
  TextTable table(
      {{"caller", TextTable::Kind::Text}, {"callee", TextTable::Kind::Text}, {"calls"}});
  for (const CallGraph::Edge& edge : edges) {
    table.add({view.function(edge.caller), view.function(edge.callee), count_cell(edge.calls)});
  }
  return table.render(view.style) + view.omitted(omitted, "pair");
}

}  // namespace sprof
