#include "profile/totals.hpp"

#include <algorithm>
#include <cmath>

#include "profile/limits.hpp"

namespace sprof {

Cost cost_of(const Profile& profile, const Sample& sample) {
  return cost_of(sample.state, profile.value_of(sample));
}

Cost cost_of(ThreadState state, const Value& value) {
  const auto amount_if = [&](ThreadState wanted) { return state == wanted ? value.amount : 0; };
  return {.weight = value.amount,
          .waiting = amount_if(ThreadState::Waiting),
          .samples = value.samples,
          .runnable = amount_if(ThreadState::Runnable),
          .kernel = amount_if(ThreadState::InKernel),
          .variance = value.variance};
}

int64_t standard_error(const Cost& cost) {
  return std::llround(std::min(std::sqrt(cost.variance), static_cast<double>(kMaxSum)));
}

ThreadState state_of(const Gap& gap) {
  return gap.marker == Marker::UnsampledSystemTime ? ThreadState::InKernel : ThreadState::Running;
}

Totals totals_of(const Profile& profile) {
  std::vector<bool> is_whole(profile.stacks.size());
  for (StackId stack = 0; stack < profile.stacks.size(); ++stack) {
    const StackId caller = profile.stacks.caller(stack);
    is_whole[stack] =
        caller != kEmptyStack
            ? static_cast<bool>(is_whole[caller])
            : profile.function_at(profile.stacks.leaf(stack)).marker != Marker::Truncated;
  }
  Totals totals;
  for (const Sample& sample : profile.samples) {
    totals.sampled += cost_of(profile, sample);
    if (sample.stack != kEmptyStack && is_whole[sample.stack]) {
      totals.whole_stacks += profile.value_of(sample).samples;
    } else {
      totals.in_cut_stacks += profile.weight_of(sample);
    }
  }
  for (const Gap& gap : profile.gaps) totals.unsampled += profile.weight_of(gap);
  for (const ProbedFunction& function : profile.probed_functions) totals.calls += function.calls;
  if (profile.probed_functions.empty()) {
    for (const Arc& arc : profile.arcs) totals.calls += arc.calls;
  }
  return totals;
}

void check_sums_fit(const Profile& profile) {
  uint64_t counts = 0, kernel = 0, stopped = 0, duration = 0;
  const auto add = [](uint64_t& sum, auto value) {
    if (static_cast<uint64_t>(value) > uint64_t{kMaxSum} - sum) {
      throw Error("its figures are negative or add up to more than 2^62");
    }
    sum += static_cast<uint64_t>(value);
  };
  std::vector<uint64_t> amounts(profile.recording.measures.size());
  const auto add_values = [&](const Values& values) {
    add(amounts[kCpuTime], values.cpu.count());
    add(amounts[kWallTime], values.wall.count());
    add(counts, values.count);
    for (size_t index = 0; index < values.added.size(); ++index) {
      add(amounts[kFirstAddedMeasure + index], values.added[index].amount);
      add(counts, values.added[index].samples);
    }
  };
  for (const Sample& sample : profile.samples) add_values(sample.values);
  for (const Gap& gap : profile.gaps) add_values(gap.values);
  for (const Arc& arc : profile.arcs) add(counts, arc.calls);
  for (const ProbedFunction& function : profile.probed_functions) add(counts, function.calls);
  for (const Transfer& transfer : profile.transfers) add(counts, transfer.count);
  add(kernel, profile.recording.kernel_cpu.value_or(nanoseconds()).count());
  add(stopped, profile.recording.stopped.value_or(nanoseconds()).count());
  add(duration, profile.recording.duration.count());
}

}  // namespace sprof
