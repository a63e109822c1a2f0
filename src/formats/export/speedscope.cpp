#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/export/exports.hpp"
#include "profile/activity/time_slices.hpp"
#include "profile/breakdowns.hpp"
#include "profile/units.hpp"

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

// Whatever has no time, as in an older file, comes last, so that the totals stay whole.
StackSet stacks_in_order(const CallGraph& graph, ThreadId thread, const std::vector<Event>& events,
                         const std::vector<SampleId>& samples, std::vector<int64_t>& unplaced) {
  const Profile& profile = graph.profile();
  StackSet set{thread_title(profile.threads[thread])};
  const auto add = [&](SampleId sample, int64_t amount) {
    amount = std::min(amount, unplaced[sample]);
    const StackId stack = profile.samples[sample].stack;
    if (amount <= 0 || stack == kEmptyStack) return;
    unplaced[sample] -= amount;
    const FrameTree::NodeId node = graph.tree().node_of(stack);
    if (set.stacks.empty() || set.stacks.back().first != node) set.stacks.emplace_back(node, 0);
    set.stacks.back().second += amount;
  };
  for (const Event& event : events) add(event.sample, event.amount);
  for (const SampleId sample : samples) add(sample, unplaced[sample]);
  return set;
}

std::vector<StackSet> ordered_stacks_by_thread(const CallGraph& graph) {
  const Profile& profile = graph.profile();
  std::vector<StackSet> sets = stacks_by_thread(graph);
  if (graph.is_estimate() || profile.events.empty()) return sets;
  const std::vector<std::vector<Event>> events = events_by_thread(profile);
  std::vector<std::vector<SampleId>> samples(profile.threads.size());
  std::vector<int64_t> unplaced;
  for (SampleId id = 0; id < profile.samples.size(); ++id) {
    samples[profile.samples[id].thread].push_back(id);
    unplaced.push_back(profile.weight_of(profile.samples[id]));
  }
  auto set = sets.begin();
  for (const ThreadCost& cost : thread_costs(graph)) {
    *set++ =
        stacks_in_order(graph, cost.thread, events[cost.thread], samples[cost.thread], unplaced);
  }
  return sets;
}

// The format has no other place for what is measured.
std::string speedscope_title(const CallGraph& graph) {
  const Recording& recording = graph.profile().recording;
  if (recording.measures_time()) return recording.command;
  const Totals& totals = graph.totals();
  return (recording.command.empty() ? "" : recording.command + ": ") + measure_name(recording) +
         WeightFormat(recording, totals.weight()).error_remark(totals.sampled);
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
  for (const StackSet& set : ordered_stacks_by_thread(graph)) {
    profiles.push_back(speedscope_profile(graph, set));
  }
  const nlohmann::json file = {{"$schema", "https://www.speedscope.app/file-format-schema.json"},
                               {"exporter", "sprof"},
                               {"name", speedscope_title(graph)},
                               {"shared", {{"frames", std::move(frames)}}},
                               {"profiles", std::move(profiles)}};
  return file.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace sprof
