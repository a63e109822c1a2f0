#include "profile/activity/lock_waits.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "profile/activity/time_slices.hpp"

namespace sprof {
namespace {

CallGraph::NodeId caller_of_locking_code(const CallGraph& graph, StackId stack) {
  const std::vector<CallGraph::NodeId> path = path_of(graph, stack);
  const auto caller = std::find_if(path.rbegin(), path.rend(), [&](CallGraph::NodeId node) {
    return !is_locking_code(graph, graph.nodes()[node]);
  });
  return caller != path.rend() ? *caller : path.back();
}

}  // namespace

bool is_locking_code(const CallGraph& graph, const CallGraph::Node& function) {
  constexpr std::array kNames = {
      "*futex*", "*lll_*", "*pthread_*lock*", "__gthread_*", "__kernel_vsyscall", "std::*lock*"};
  return function.is_marker() ||
         graph.profile().module_name(function.module).starts_with("libc.so") ||
         std::ranges::any_of(kNames,
                             [&](const char* name) { return glob_matches(name, function.name); });
}

std::vector<LockWaits> lock_waits(const CallGraph& graph) {
  const Profile& profile = graph.profile();
  if (!has_lock_holders(profile)) return {};
  std::map<std::pair<CallGraph::NodeId, ThreadId>, LockWaits> groups;
  std::vector<LockWaits*> group_of_sample(profile.samples.size());
  for (size_t index = 0; index < profile.samples.size(); ++index) {
    const Sample& sample = profile.samples[index];
    const int64_t time = cost_of(profile, sample).waiting;
    if (sample.lock_holder == kNoThread || sample.stack == kEmptyStack || time == 0) continue;
    const CallGraph::NodeId function = caller_of_locking_code(graph, sample.stack);
    LockWaits& group = groups[{function, sample.lock_holder}];
    group.function = function;
    group.holder = sample.lock_holder;
    group.time += time;
    group.waiters.insert(sample.thread);
    group_of_sample[index] = &group;
  }
  for (const Event& event : profile.events) {
    LockWaits* group = group_of_sample[event.sample];
    if (group != nullptr) group->when.push_back(event.extent());
  }
  std::vector<LockWaits> ranked;
  ranked.reserve(groups.size());
  for (auto& entry : groups) ranked.push_back(std::move(entry.second));
  std::ranges::stable_sort(ranked, std::greater(), &LockWaits::time);
  return ranked;
}

bool has_lock_holders(const Profile& profile) {
  return profile.recording.shows_wall_time() &&
         std::ranges::any_of(profile.samples,
                             [](const Sample& sample) { return sample.lock_holder != kNoThread; });
}

}  // namespace sprof
