#include "profile/compare/diff.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/error.hpp"
#include "profile/compare/matching.hpp"
#include "profile/compare/runs.hpp"
#include "profile/limits.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

// As with --heap-interval 1, or an event whose period is 1.
bool is_counted_exactly(const CallGraph& graph) {
  const Recording& recording = graph.profile().recording;
  const Cost& all = graph.totals().sampled;
  if (recording.measure().is_counted) return !recording.measures_time();
  return !recording.measures_time() && recording.has_times &&
         (recording.measure().unit_kind() == Unit::Bytes ||
          all.samples == static_cast<uint64_t>(all.weight));
}

// It rests on the samples of all the runs.
Cost mean_of(Cost sum, size_t runs) {
  const auto count = static_cast<int64_t>(runs);
  for (int64_t* part : {&sum.weight, &sum.waiting, &sum.runnable, &sum.kernel})
    *part = (*part + count / 2) / count;
  sum.variance /= static_cast<double>(runs * runs);
  return sum;
}

// An estimate comes with its variance. Otherwise a count of n samples varies by its square root.
// Time in a gap has no samples of its own, so it is given those of the profile's usual weight.
double variance_of(const Cost& cost, const CallGraph& graph, size_t runs) {
  if (graph.profile().recording.measure().is_estimate) return cost.variance;
  if (is_counted_exactly(graph)) return 0;
  const Cost whole = mean_of(graph.totals().sampled, runs);
  const Cost& sampled = cost.samples > 0 ? cost : whole;
  if (sampled.samples == 0) return 0;
  return static_cast<double>(cost.weight) * static_cast<double>(sampled.weight) /
         static_cast<double>(sampled.samples);
}

bool lacks_sample_counts(const CallGraph& graph) {
  const Cost& all = graph.totals().sampled;
  return all.weight > 0 && all.samples == 0 &&
         !(graph.profile().recording.measure().is_counted && is_counted_exactly(graph));
}

// With its gaps, the whole is the kernel's count.
bool has_measured_total(const CallGraph& graph) {
  const Recording& recording = graph.profile().recording;
  return recording.shown == kCpuTime && recording.kernel_cpu && !recording.is_filtered;
}

bool was_sampled(const CallGraph& graph) {
  return graph.has_time() &&
         (graph.totals().weight() > 0 || graph.profile().recording.frequency != 0);
}

}  // namespace

std::optional<int64_t> ProfileDiff::Function::call_difference() const {
  if (!calls_before || !calls_after) return std::nullopt;
  return static_cast<int64_t>(*calls_after - *calls_before);
}

ProfileDiff::ProfileDiff(const CallGraph& before, const CallGraph& after)
    : before_(before), after_(after), compares_time_(was_sampled(before) && was_sampled(after)) {
  const std::string measure_before = measure_name(before.profile().recording);
  const std::string measure_after = measure_name(after.profile().recording);
  if (measure_before != measure_after) {
    throw Error("cannot compare {} with {}; record both alike, or choose with --sample-type",
                measure_before, measure_after);
  }
  whole_ = {before.totals().sampled, after.totals().sampled};
  whole_.before.weight = before.totals().weight();
  whole_.after.weight = after.totals().weight();

  const FunctionMatching matching(before, after);
  for (const auto& [name, plain_name] : matching.functions) {
    functions_.push_back({name, plain_name});
  }
  const auto add = [&](const CallGraph& graph, const std::vector<FrameTree::Key>& keys,
                       std::optional<uint64_t> Function::*calls,
                       Distribution Function::*durations) {
    for (CallGraph::NodeId id = 0; id < keys.size(); ++id) {
      const CallGraph::Node& node = graph.nodes()[id];
      Function& function = functions_[keys[id]];
      if (node.is_in_use() || function.module.empty()) {
        function.module = graph.profile().module_name(node.module);
      }
      function.is_gap = node.is_gap;
      if (node.calls) function.*calls = (function.*calls).value_or(0) + *node.calls;
      if (node.timing) function.*durations += node.timing->durations;
    }
    return graph.tree().regrouped(keys);
  };
  const FrameTree tree_before =
      add(before, matching.of_before, &Function::calls_before, &Function::durations_before);
  const FrameTree tree_after =
      add(after, matching.of_after, &Function::calls_after, &Function::durations_after);
  const auto costs_before = tree_before.costs_by_key(functions_.size());
  const auto costs_after = tree_after.costs_by_key(functions_.size());
  size_t compared = 1;
  for (size_t index = 0; index < functions_.size(); ++index) {
    functions_[index].self = {costs_before[index].self, costs_after[index].self};
    functions_[index].total = {costs_before[index].total, costs_after[index].total};
    if (!costs_before[index].self.empty() || !costs_after[index].self.empty()) ++compared;
  }
  // Wide enough that chance alone flags any one of all the functions in under 1 diff of 50.
  deviations_ = std::sqrt(2 * std::log(20.0 * static_cast<double>(compared)));
  join_trees(tree_before, tree_after);
  take_means(matching);
  for (FrameTree::NodeId node = 0; node < tree_.size(); ++node) {
    tree_.charge(node, {std::max(self_at_[node].before.weight, self_at_[node].after.weight)});
  }
  tree_.finish();
}

void ProfileDiff::take_means(const FunctionMatching& matching) {
  const RunWeights before(before_, matching.of_before, functions_.size());
  const RunWeights after(after_, matching.of_after, functions_.size());
  runs_before_ = before.whole.size();
  runs_after_ = after.whole.size();
  if (!has_several_runs()) return;
  const auto take_mean = [&](Change& change, std::optional<int64_t> noise) {
    change = {mean_of(change.before, runs_before_), mean_of(change.after, runs_after_), noise};
  };
  take_mean(whole_, noise_between_runs(before.whole, after.whole));
  whole_.is_sampled = !has_measured_total(before_) || !has_measured_total(after_);
  // Where the runs' own figures are not at hand, a part is taken to vary as the whole does.
  const double share =
      static_cast<double>(*whole_.run_noise) /
      static_cast<double>(std::max<int64_t>({whole_.before.weight, whole_.after.weight, 1}));
  const auto take_mean_of_part = [&](Change& change, int64_t least_noise) {
    take_mean(change, {});
    const double noise =
        share * static_cast<double>(std::max(change.before.weight, change.after.weight));
    change.run_noise =
        std::max<int64_t>(least_noise, std::llround(std::min(noise, static_cast<double>(kMaxSum))));
  };
  for (size_t index = 0; index < functions_.size(); ++index) {
    Function& function = functions_[index];
    const auto weights = [&](const RunWeights& runs, const Cost& sum) {
      return runs.self.empty() ? std::vector{sum.weight} : runs.self[index];
    };
    take_mean(function.self, noise_between_runs(weights(before, function.self.before),
                                                weights(after, function.self.after)));
    take_mean_of_part(function.total, *function.self.run_noise);
    if (function.calls_before)
      *function.calls_before = (*function.calls_before + runs_before_ / 2) / runs_before_;
    if (function.calls_after)
      *function.calls_after = (*function.calls_after + runs_after_ / 2) / runs_after_;
  }
  for (std::vector<Change>* changes : {&self_at_, &total_at_}) {
    for (Change& change : *changes) take_mean_of_part(change, 0);
  }
}

void ProfileDiff::join_trees(const FrameTree& before, const FrameTree& after) {
  const auto add = [&](const FrameTree& tree, Cost Change::*side) {
    std::vector<FrameTree::NodeId> joined;
    for (FrameTree::NodeId node = 0; node < tree.size(); ++node) {
      const FrameTree::NodeId parent = tree.parent(node);
      joined.push_back(
          tree_.add(parent == FrameTree::kTop ? parent : joined[parent], tree.key(node)));
      self_at_.resize(tree_.size());
      total_at_.resize(tree_.size());
      self_at_[joined.back()].*side = tree.self(node);
      total_at_[joined.back()].*side = tree.total(node);
    }
  };
  add(before, &Change::before);
  add(after, &Change::after);
}

std::optional<int64_t> ProfileDiff::noise(const Change& change) const {
  if (!change.is_sampled || lacks_sample_counts(before_) || lacks_sample_counts(after_))
    return change.run_noise;
  const double variance = variance_of(change.before, before_, runs_before_) +
                          variance_of(change.after, after_, runs_after_);
  return std::max<int64_t>(
      change.run_noise.value_or(0),
      std::llround(std::min(deviations_ * std::sqrt(variance), static_cast<double>(kMaxSum))));
}

bool ProfileDiff::exceeds_noise(const Change& change) const {
  return compares_time_ && std::abs(change.difference()) > noise(change).value_or(0);
}

std::vector<const ProfileDiff::Function*> ProfileDiff::ranked(SortKey sort) const {
  using Rank = std::tuple<bool, int64_t, int64_t>;
  std::vector<std::pair<Rank, const Function*>> rows;
  for (const Function& function : functions_) {
    const bool is_unseen = function.total.before.empty() && function.total.after.empty();
    if (is_unseen && !function.calls_before && !function.calls_after) continue;
    const Change& change = sort == SortKey::Total ? function.total : function.self;
    const int64_t time = compares_time_ ? std::abs(change.difference()) : 0;
    const int64_t calls = std::abs(function.call_difference().value_or(0));
    Rank rank{exceeds_noise(change) || calls != 0, time, calls};
    if (sort == SortKey::Calls) rank = {true, calls, time};
    rows.emplace_back(sort == SortKey::Name ? Rank() : rank, &function);
  }
  std::stable_sort(rows.begin(), rows.end(), [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first > b.first : a.second->name < b.second->name;
  });
  std::vector<const Function*> functions;
  functions.reserve(rows.size());
  for (const auto& row : rows) functions.push_back(row.second);
  return functions;
}

}  // namespace sprof
