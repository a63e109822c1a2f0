#include "profile/compare/runs.hpp"

#include <array>
#include <cmath>
#include <map>

#include "base/error.hpp"
#include "profile/limits.hpp"
#include "profile/merge.hpp"

namespace sprof {
namespace {

constexpr const char* kRunLabel = "sprof.run";

// Student's t that is exceeded with a chance of 0.005.
double critical_t(size_t degrees_of_freedom) {
  constexpr std::array kFew = {63.66, 9.925, 5.841, 4.604, 4.032,
                               3.707, 3.499, 3.355, 3.250, 3.169};
  if (degrees_of_freedom <= kFew.size()) return kFew[degrees_of_freedom - 1];
  const auto degrees = static_cast<double>(degrees_of_freedom);
  return 2.576 + 4.92 / degrees + 10 / (degrees * degrees);
}

double squared_deviations(std::span<const int64_t> values) {
  double mean = 0;  // Less the first, so that equal counts give exactly zero however large.
  for (const int64_t value : values)
    mean += static_cast<double>(value - values[0]) / static_cast<double>(values.size());
  double sum = 0;
  for (const int64_t value : values)
    sum += std::pow(static_cast<double>(value - values[0]) - mean, 2);
  return sum;
}

}  // namespace

Profile sum_of_runs(std::vector<Run> runs) {
  if (runs.size() == 1) return std::move(runs[0].profile);
  ProfileSum sum;
  for (Run& run : runs) {
    const std::string number = std::to_string(sum.count() + 1);
    for (ProfiledThread& thread : run.profile.threads) thread.labels[kRunLabel] = number;
    for (Labels& labels : run.profile.label_sets) labels[kRunLabel] = number;
    try {
      sum.add(std::move(run.profile), run.path);
    } catch (const Error& error) {
      throw Error("cannot add {}: {}", run.path, error.what());
    }
  }
  return sum.take();
}

RunWeights::RunWeights(const CallGraph& graph, const std::vector<FrameTree::Key>& keys,
                       size_t key_count) {
  const Profile& profile = graph.profile();
  std::map<std::string, size_t> runs;
  for (const Labels& labels : profile.label_sets) {
    if (labels.contains(kRunLabel)) runs.try_emplace(labels.at(kRunLabel), runs.size());
  }
  if (runs.size() < 2) {
    whole = {graph.totals().weight()};
    return;
  }
  whole.resize(runs.size());
  self.assign(key_count, whole);
  const auto add = [&](const Labels& labels, CallGraph::NodeId node, int64_t weight) {
    const auto label = labels.find(kRunLabel);
    const size_t run =
        label != labels.end() && runs.contains(label->second) ? runs[label->second] : 0;
    whole[run] += weight;
    self[keys[node]][run] += weight;
  };
  for (const Sample& sample : profile.samples) {
    if (sample.stack == kEmptyStack) continue;
    add(profile.threads[sample.thread].labels, graph.leaf_of(sample.stack),
        profile.weight_of(sample));
  }
  for (CallGraph::NodeId node = 0; node < graph.nodes().size(); ++node) {
    if (!graph.nodes()[node].is_gap) continue;
    for (const Gap& gap : profile.gaps) {
      if (gap.name == graph.nodes()[node].full_name)
        add(profile.label_sets[gap.labels], node, profile.weight_of(gap));
    }
  }
}

std::optional<int64_t> noise_between_runs(std::span<const int64_t> before,
                                          std::span<const int64_t> after) {
  const size_t degrees_of_freedom = before.size() + after.size() - 2;
  if (degrees_of_freedom == 0) return std::nullopt;
  const double variance = (squared_deviations(before) + squared_deviations(after)) /
                          static_cast<double>(degrees_of_freedom);
  const double error = std::sqrt(variance / static_cast<double>(before.size()) +
                                 variance / static_cast<double>(after.size()));
  return std::llround(
      std::min(critical_t(degrees_of_freedom) * error, static_cast<double>(kMaxSum)));
}

}  // namespace sprof
