// The list that lld reads with --symbol-ordering-file: what ran, with callers beside their callees.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "feedback/modules.hpp"
#include "load/renaming.hpp"
#include "profile/call_graph.hpp"

namespace sprof {
namespace {

// About two pages of code. Without a limit, all would end up in the cluster of main.
constexpr size_t kMostFunctionsInCluster = 24;

struct Cluster {
  std::vector<CallGraph::NodeId> functions;
  double heat = 0;

  double density() const {
    return heat / static_cast<double>(std::max<size_t>(functions.size(), 1));
  }
};

// A function's clones and parts have symbols of their own, which only the binary tells. It may be
// null.
std::map<CallGraph::NodeId, std::set<std::string>> symbols_that_ran(const CallGraph& graph,
                                                                    ModuleId module, Binary* binary,
                                                                    size_t& unnamed) {
  const Profile& profile = graph.profile();
  std::map<CallGraph::NodeId, std::set<std::string>> symbols;
  std::set<CallGraph::NodeId> without_symbol;
  for (LocationId location = 0; location < profile.locations.size(); ++location) {
    const Function& function = profile.function_at(location);
    const CallGraph::Node& node = graph.nodes()[graph.node_at(location)];
    const bool has_run = !node.total.empty() || node.instructions || node.calls.value_or(0) > 0;
    if (function.module != module || function.kind != FrameKind::Native || !has_run) continue;
    std::string symbol = function.system_name.empty() ? function.name : function.system_name;
    if (binary != nullptr) {
      const ElfAddress address =
          link_time_address(*binary, profile.modules[module], profile.locations[location].address);
      const FunctionSymbol* linked = binary->function_at(address);
      if (linked != nullptr && !linked->is_unnamed) symbol = linked->name;
    }
    if (symbol.ends_with("@plt")) continue;
    if (is_plain_symbol(symbol)) {
      // A cold part stays where the linker puts it, but its function has run.
      symbols[graph.node_at(location)].insert(symbol.substr(0, symbol.find(".cold")));
    } else {
      without_symbol.insert(graph.node_at(location));
    }
  }
  unnamed = without_symbol.size();
  return symbols;
}

double heat_of(const CallGraph& graph, CallGraph::NodeId id) {
  const CallGraph::Node& node = graph.nodes()[id];
  if (graph.profile().recording.find_blocks())
    return static_cast<double>(node.instructions.value_or(0));
  return graph.totals().weight() > 0 ? static_cast<double>(node.self.on_cpu())
                                     : static_cast<double>(node.calls.value_or(0));
}

// From the hottest down, each function's cluster goes behind that of its main caller.
std::vector<Cluster> cluster_by_calls(const CallGraph& graph,
                                      std::vector<CallGraph::NodeId> functions) {
  constexpr size_t kNoCluster = SIZE_MAX;
  std::ranges::stable_sort(functions, std::greater(), [&](CallGraph::NodeId id) {
    return std::pair(graph.nodes()[id].total.on_cpu(), heat_of(graph, id));
  });
  std::vector<Cluster> clusters;
  std::vector<size_t> cluster_of(graph.nodes().size(), kNoCluster);
  for (const CallGraph::NodeId id : functions) {
    cluster_of[id] = clusters.size();
    clusters.push_back({{id}, heat_of(graph, id)});
  }
  for (const CallGraph::NodeId id : functions) {
    const std::vector<CallGraph::EdgeId>& callers = graph.nodes()[id].callers;
    const auto main_call = std::ranges::find_if(callers, [&](CallGraph::EdgeId edge) {
      return graph.edges()[edge].caller != id &&
             cluster_of[graph.edges()[edge].caller] != kNoCluster;
    });
    if (main_call == callers.end()) continue;
    const size_t index = cluster_of[graph.edges()[*main_call].caller];
    Cluster& into = clusters[index];
    Cluster& own = clusters[cluster_of[id]];
    if (&into == &own || into.functions.size() + own.functions.size() > kMostFunctionsInCluster)
      continue;
    for (const CallGraph::NodeId moved : own.functions) cluster_of[moved] = index;
    into.functions.insert(into.functions.end(), own.functions.begin(), own.functions.end());
    into.heat += std::exchange(own, {}).heat;
  }
  std::ranges::stable_sort(clusters, std::greater(), &Cluster::density);
  return clusters;
}

}  // namespace

Feedback write_symbol_order(const FeedbackInput& input) {
  const CallGraph graph(input.profile, {.inline_frames = false});
  // Folded text names no modules.
  const ModuleId module = input.profile.modules.empty() ? kNoModule : module_for_feedback(input);
  size_t unnamed = 0;
  const std::shared_ptr<Binary> binary =
      module != kNoModule ? input.binaries.find(input.profile.modules[module]) : nullptr;
  const auto symbols = symbols_that_ran(graph, module, binary.get(), unnamed);
  if (symbols.empty()) {
    throw Error("no function that ran is known by its symbol; record a build that is not stripped");
  }
  std::vector<CallGraph::NodeId> functions;
  functions.reserve(symbols.size());
  for (const auto& function : symbols) functions.push_back(function.first);

  Feedback feedback;
  std::set<std::string_view> listed;  // Static functions may share a name.
  for (const Cluster& cluster : cluster_by_calls(graph, std::move(functions))) {
    for (const CallGraph::NodeId id : cluster.functions) {
      for (const std::string& symbol : symbols.at(id)) {
        if (listed.insert(symbol).second) feedback.bytes += symbol + '\n';
      }
    }
  }
  if (unnamed > 0) {
    feedback.notes.push_back(fmt::format(
        "{} of the functions that ran have no symbol in the profile, and are left out", unnamed));
  }
  return feedback;
}

}  // namespace sprof
