#include "report/json/calls_json.hpp"

#include "profile/activity/activities.hpp"
#include "profile/activity/lock_waits.hpp"
#include "profile/activity/ranked_calls.hpp"
#include "profile/units.hpp"
#include "report/json/json_values.hpp"

namespace sprof {
namespace {

Json activity_json(const CallGraph& graph, const ThreadActivity& activity) {
  Json frames = Json::array();
  for (const CallGraph::NodeId node : activity.path) frames.push_back(graph.nodes()[node].name);
  const Recording& recording = graph.profile().recording;
  return {
      {"frames", std::move(frames)},
      {"includes_callees", activity.includes_callees},
      {"state", name_of(activity.state)},
      {recording.measures_time() ? "seconds" : "value", amount_json(recording, activity.amount)}};
}

Json lock_holder_json(const ActivityFinder& holders, const ThreadActivity& wait) {
  const ProfiledThread& thread = holders.graph().profile().threads[wait.lock_holder];
  Json stacks = Json::array();
  for (const ThreadActivity& activity : holders.during(wait.lock_holder, wait.waits)) {
    stacks.push_back(activity_json(holders.graph(), activity));
  }
  return {{"pid", thread.pid},
          {"tid", thread.tid},
          {"name", or_null(thread.name)},
          {"stacks", std::move(stacks)}};
}

Json callees_json(const CallGraph& graph, const SlowCall& call) {
  Json callees = Json::array();
  for (const CalleeTime& callee : call.callees) {
    callees.push_back({{"function", graph.nodes()[graph.node_at(callee.function)].plain_name},
                       {"calls", callee.calls},
                       {"seconds", to_seconds(callee.time.count())}});
  }
  return callees;
}

}  // namespace

void append_slow_calls_json(std::string& text, const CallGraph& graph, const CallGraph& unfiltered,
                            size_t top) {
  const Profile& profile = graph.profile();
  const ActivityFinder own(graph);
  std::optional<ActivityFinder> holders;
  if (has_lock_holders(profile)) holders.emplace(unfiltered);
  append_json_rows(text, "slow_calls", rank_calls(profile, top).calls, [&](const RankedCall& call) {
    Json stacks = Json::array();
    for (const ThreadActivity& activity : own.during_call(call.span)) {
      stacks.push_back(activity_json(graph, activity));
      stacks.back()["lock_holder"] = holders && activity.lock_holder != kNoThread
                                         ? lock_holder_json(*holders, activity)
                                         : Json();
    }
    const ProfiledThread& thread = profile.threads[call.span.thread];
    return Json{{"function", graph.nodes()[graph.node_at(call.span.function)].plain_name},
                {"pid", thread.pid},
                {"tid", thread.tid},
                {"start_seconds", to_seconds(call.span.start.count())},
                {"seconds", to_seconds(call.span.duration.count())},
                {"returned", !call.span.is_open},
                {"callees", callees_json(graph, call)},
                {"stacks", std::move(stacks)}};
  });
}

void append_lock_waits_json(std::string& text, const CallGraph& graph) {
  append_json_rows(text, "lock_waits", lock_waits(graph), [&](const LockWaits& waits) {
    const ProfiledThread& holder = graph.profile().threads[waits.holder];
    return Json{{"function", graph.nodes()[waits.function].plain_name},
                {"seconds", to_seconds(waits.time)},
                {"waiters", waits.waiters.size()},
                {"holder_pid", holder.pid},
                {"holder_tid", holder.tid},
                {"holder_name", or_null(holder.name)}};
  });
}

}  // namespace sprof
