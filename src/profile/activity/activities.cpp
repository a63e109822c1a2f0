#include "profile/activity/activities.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "base/text.hpp"
#include "profile/activity/time_slices.hpp"

namespace sprof {
namespace {

constexpr int64_t kLightestShare = 20;  // One part in this many.

bool is_start_up_code(const CallGraph& graph, const CallGraph::Node& function) {
  constexpr std::array kNames = {"_start", "__libc_start_*", "start_thread", "*clone", "*clone3"};
  return graph.profile().module_name(function.module).starts_with("libc.so") ||
         std::ranges::any_of(kNames,
                             [&](const char* name) { return glob_matches(name, function.name); });
}

// The part of a stack below `root`; if that is not in it, as after a tail call, all that matters.
std::vector<CallGraph::NodeId> path_below(const CallGraph& graph, StackId stack,
                                          std::optional<CallGraph::NodeId> root) {
  std::vector<CallGraph::NodeId> path = path_of(graph, stack);
  auto first = std::ranges::find(path, root);
  if (first != path.end()) return {first + 1, path.end()};
  first = std::ranges::find_if(
      path, [&](CallGraph::NodeId node) { return !is_start_up_code(graph, graph.nodes()[node]); });
  if (first != path.end() && !graph.nodes()[*first].is_marker()) path.erase(path.begin(), first);
  return path;
}

// Deepest first, so that a caller comes after all that may be added to it.
struct DeeperFirst {
  bool operator()(const ThreadActivity& a, const ThreadActivity& b) const {
    if (a.path.size() != b.path.size()) return a.path.size() > b.path.size();
    return std::tie(a.state, a.lock_holder, a.path) < std::tie(b.state, b.lock_holder, b.path);
  }
};

class ActivitySums {
 public:
  void add(ThreadActivity part) {
    const auto [entry, is_new] = sums_.try_emplace(
        {.path = part.path, .state = part.state, .lock_holder = part.lock_holder}, part);
    if (is_new) return;
    ThreadActivity& sum = entry->second;
    sum.amount += part.amount;
    sum.includes_callees |= part.includes_callees;
    sum.waits.insert(sum.waits.end(), part.waits.begin(), part.waits.end());
  }

  std::vector<ThreadActivity> take_at_least(int64_t least) {
    std::vector<ThreadActivity> heavy;
    while (!sums_.empty()) {
      ThreadActivity activity = std::move(sums_.extract(sums_.begin()).mapped());
      if (activity.amount >= least || activity.path.empty()) {
        heavy.push_back(std::move(activity));
      } else {
        activity.path.pop_back();
        activity.includes_callees = true;
        add(std::move(activity));
      }
    }
    std::ranges::stable_sort(heavy, std::greater(), &ThreadActivity::amount);
    return heavy;
  }

 private:
  std::map<ThreadActivity, ThreadActivity, DeeperFirst> sums_;
};

}  // namespace

std::vector<ThreadActivity> ActivityFinder::during_call(const Span& call) const {
  return summarize(events_.during(call.thread, call.range()), graph_.node_at(call.function));
}

std::vector<ThreadActivity> ActivityFinder::during(ThreadId thread,
                                                   std::vector<TimeRange> ranges) const {
  std::ranges::sort(ranges, {}, &TimeRange::start);
  std::vector<Event> events;
  for (size_t index = 0; index < ranges.size();) {
    TimeRange joined = ranges[index];
    while (++index < ranges.size() && ranges[index].start <= joined.end) {
      joined.end = std::max(joined.end, ranges[index].end);
    }
    const std::vector<Event> found = events_.during(thread, joined);
    events.insert(events.end(), found.begin(), found.end());
  }
  return summarize(events, std::nullopt);
}

std::vector<ThreadActivity> ActivityFinder::summarize(const std::vector<Event>& events,
                                                      std::optional<CallGraph::NodeId> root) const {
  const Profile& profile = graph_.profile();
  std::map<SampleId, ThreadActivity> by_sample;
  int64_t total = 0;
  for (const Event& event : events) {
    if (!profile.shows(event) || event.amount == 0) continue;
    ThreadActivity& activity = by_sample[event.sample];
    activity.amount += event.amount;
    total += event.amount;
    if (profile.samples[event.sample].lock_holder != kNoThread) {
      activity.waits.push_back(event.extent());
    }
  }
  ActivitySums sums;
  for (auto& [index, activity] : by_sample) {
    const Sample& sample = profile.samples[index];
    activity.path = path_below(graph_, sample.stack, root);
    activity.state = sample.state;
    activity.lock_holder = sample.lock_holder;
    sums.add(std::move(activity));
  }
  return sums.take_at_least(total / kLightestShare);
}

int64_t total_of(const std::vector<ThreadActivity>& activities) {
  int64_t total = 0;
  for (const ThreadActivity& activity : activities) total += activity.amount;
  return total;
}

const char* name_of(ThreadState state) {
  switch (state) {
    case ThreadState::Running: break;
    case ThreadState::InKernel: return "kernel";
    case ThreadState::Waiting: return "waiting";
    case ThreadState::Runnable: return "runnable";
  }
  return "running";
}

}  // namespace sprof
