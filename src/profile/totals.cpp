#include "profile/totals.hpp"

#include "profile/limits.hpp"

namespace sprof {

Cost cost_of(const Profile& profile, const Sample& sample) {
  const int64_t weight = profile.weight_of(sample);
  return {weight, sample.state == ThreadState::Waiting ? weight : 0, sample.count,
          sample.state == ThreadState::Runnable ? weight : 0};
}

ThreadState state_of(const Gap& gap) {
  if (gap.name.find("wait") != std::string::npos) return ThreadState::Waiting;
  return gap.name.find("system") != std::string::npos ? ThreadState::InKernel
                                                      : ThreadState::Running;
}

Totals totals_of(const Profile& profile) {
  std::vector<bool> is_whole(profile.stacks.size());
  for (StackId stack = 0; stack < profile.stacks.size(); ++stack) {
    const StackId caller = profile.stacks.caller(stack);
    is_whole[stack] =
        caller != kEmptyStack
            ? static_cast<bool>(is_whole[caller])
            : profile.function_at(profile.stacks.leaf(stack)).name != kTruncatedMarker;
  }
  Totals totals;
  for (const Sample& sample : profile.samples) {
    totals.sampled += cost_of(profile, sample);
    totals.sampled_cpu += sample.cpu.count();
    if (sample.stack != kEmptyStack && is_whole[sample.stack]) {
      totals.whole_stacks += sample.count;
    } else {
      totals.in_cut_stacks += profile.weight_of(sample);
    }
  }
  for (const Gap& gap : profile.gaps) {
    totals.unsampled += profile.weight_of(gap);
    if (state_of(gap) == ThreadState::Waiting) totals.unsampled_waiting += profile.weight_of(gap);
  }
  for (const ProbedFunction& function : profile.probed_functions) totals.calls += function.calls;
  if (profile.probed_functions.empty()) {
    for (const Arc& arc : profile.arcs) totals.calls += arc.calls;
  }
  return totals;
}

void check_sums_fit(const Profile& profile) {
  uint64_t cpu = 0, wall = 0, counts = 0, kernel = 0, duration = 0;
  const auto add = [](uint64_t& sum, auto value) {
    if (static_cast<uint64_t>(value) > uint64_t{kMaxSum} - sum) {
      throw Error("its figures are negative or add up to more than 2^62");
    }
    sum += static_cast<uint64_t>(value);
  };
  for (const Sample& sample : profile.samples) {
    add(cpu, sample.cpu.count());
    add(wall, sample.wall.count());
    add(counts, sample.count);
  }
  for (const Gap& gap : profile.gaps) {
    add(cpu, gap.cpu.count());
    add(wall, gap.wall.count());
  }
  for (const Arc& arc : profile.arcs) add(counts, arc.calls);
  for (const ProbedFunction& function : profile.probed_functions) add(counts, function.calls);
  add(kernel, profile.recording.kernel_cpu.value_or(nanoseconds()).count());
  add(duration, profile.recording.duration.count());
}

}  // namespace sprof
