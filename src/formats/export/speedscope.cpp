#include <nlohmann/json.hpp>

#include "formats/export/exports.hpp"
#include "profile/breakdowns.hpp"

namespace sprof {
namespace {

nlohmann::json speedscope_profile(const CallGraph& graph, const StackSet& set) {
  nlohmann::json stacks = nlohmann::json::array();
  nlohmann::json weights = nlohmann::json::array();
  int64_t sum = 0;
  for (const auto& [node, weight] : set.stacks) {
    stacks.push_back(graph.tree().path(node));
    weights.push_back(weight);
    sum += weight;
  }
  const Measure& measure = graph.profile().recording.measure();
  return {{"type", "sampled"},
          {"name", set.title},
          {"unit", measure.unit_kind() == Unit::Other ? "none" : measure.unit},
          {"startValue", 0},
          {"endValue", sum},
          {"samples", std::move(stacks)},
          {"weights", std::move(weights)}};
}

}  // namespace

std::string write_speedscope(const CallGraph& graph) {
  nlohmann::json frames = nlohmann::json::array();
  for (const CallGraph::Node& node : graph.nodes()) {
    frames.push_back({{"name", node.name}});
    if (!node.file.empty()) frames.back()["file"] = node.file;
    if (node.line != 0) frames.back()["line"] = node.line;
  }
  nlohmann::json profiles = nlohmann::json::array();
  for (const StackSet& set : stacks_by_thread(graph)) {
    profiles.push_back(speedscope_profile(graph, set));
  }
  const nlohmann::json file = {{"$schema", "https://www.speedscope.app/file-format-schema.json"},
                               {"exporter", "sprof"},
                               {"name", graph.profile().recording.command},
                               {"shared", {{"frames", std::move(frames)}}},
                               {"profiles", std::move(profiles)}};
  return file.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace sprof
