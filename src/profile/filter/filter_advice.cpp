#include "profile/filter/filter_advice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "profile/filter/selection.hpp"
#include "profile/filter/similar_names.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

constexpr const char* kHowToSeeKernelTime =
    "only the perf clock tells kernel time from user time, and only with privilege; record as "
    "root with --clock perf";

std::string offer(const char* noun, const std::vector<std::string>& names,
                  const std::string& glob) {
  if (const std::string similar = similar_names(names, glob); !similar.empty()) {
    return fmt::format("no {} with samples has that whole name; try {}", noun, similar);
  }
  const std::string known = some_names(names);
  return known.empty() ? fmt::format("it names no {}", noun)
                       : fmt::format("no such {} has samples; try {}", noun, known);
}

std::string advice_on_labels(const Profile& profile, const std::vector<std::string>& conditions) {
  for (const std::string& condition : conditions) {
    if (Selection(profile, {.labels = {condition}}).keeps_anything()) continue;
    const std::string key = condition.substr(0, condition.find('='));
    std::vector<std::string> values;
    const auto add = [&](const Labels& labels) {
      if (labels.contains(key)) values.push_back(labels.at(key));
    };
    add(profile.recording.labels);
    for (const ProfiledThread& thread : profile.threads) add(thread.labels);
    for (const Labels& labels : profile.label_sets) add(labels);
    return values.empty() ? fmt::format("it has no label {0}; record with --label {0}=VALUE", key)
                          : fmt::format("{} is {}", key, some_names(values));
  }
  return "no sample has all of these labels";
}

std::string advice_on_times(const Profile& profile, const Filter& filter) {
  if (filter.during.empty()) return "nothing was sampled in that range; --timeline shows when";
  const CallGraph graph(profile);
  std::optional<nanoseconds> slowest;
  for (const SlowCall& call : profile.slow_calls) {
    const CallGraph::Node& node = graph.nodes()[graph.node_at(call.span.function)];
    if (call.span.duration > slowest && name_matches_any(filter.during, node)) {
      slowest = call.span.duration;
    }
  }
  if (!slowest) return "that function was never called";
  if (slowest >= filter.slower_than) return "no such call was kept in that range";
  return fmt::format("its slowest call took {}", format_duration(to_seconds(slowest->count())));
}

// For a filter of one option.
std::string advice_on_option(const Profile& profile, const Selection& selection) {
  const Filter& filter = selection.filter();
  if (!filter.focus.empty()) {
    return selection.unmatched_patterns().empty() ? "that function is in no sample"
                                                  : selection.unmatched_patterns().front();
  }
  if (filter.chooses_times()) return advice_on_times(profile, filter);
  if (!filter.ignore.empty()) return "every stack has a function that --ignore drops";
  if (!filter.labels.empty()) return advice_on_labels(profile, filter.labels);
  if (filter.wanted_state() == StateFilter::Kernel) {
    return fmt::format("no sample was taken in the kernel; {}", kHowToSeeKernelTime);
  }
  if (!filter.state.empty()) return "no thread was seen in that state";

  std::vector<std::string> names;
  if (!filter.modules.empty()) {
    const CallGraph graph(profile);
    for (const CallGraph::NodeId id : rank_functions(graph, {}).nodes) {
      const CallGraph::Node& node = graph.nodes()[id];
      if (!node.self.empty() || node.calls) names.push_back(profile.module_name(node.module));
    }
    return offer("module", names, filter.modules.front());
  }
  if (profile.samples.empty()) return "it has only calls, which are not counted by thread";
  for (const ProfiledThread& thread : profile.threads) {
    names.push_back(filter.threads.empty() ? thread.process_name : thread.name);
    if (filter.threads.empty()) names.push_back(thread.process_title);
  }
  return filter.threads.empty() ? offer("process", names, filter.processes.front())
                                : offer("thread", names, filter.threads.front());
}

}  // namespace

std::optional<std::string> why_state_is_unknown(const Profile& profile, const std::string& state) {
  const Recording& recording = profile.recording;
  const StateFilter wanted = Filter{.state = state}.wanted_state();
  if (wanted == StateFilter::Waiting || wanted == StateFilter::Runnable) {
    if (!recording.shows_wall_time()) return "only wall time has waits, so record with --wall";
    if (wanted == StateFilter::Runnable && !recording.has_runnable_time) {
      return "this recording did not measure waiting for a CPU; record again with --wall";
    }
  }
  const auto is_in_kernel = [](const Sample& each) { return each.state == ThreadState::InKernel; };
  if ((wanted == StateFilter::User || wanted == StateFilter::Kernel) &&
      recording.clock != SampleClock::Perf && std::ranges::none_of(profile.samples, is_in_kernel)) {
    return kHowToSeeKernelTime;
  }
  return std::nullopt;
}

std::string why_nothing_matches(const Profile& profile, const Filter& filter) {
  if (profile.samples.empty() && !profile.has_calls()) return "it has no samples at all";
  for (const Filter& option : filter.by_option()) {
    const Selection selection(profile, option);
    if (!selection.keeps_anything()) return advice_on_option(profile, selection);
  }
  return "each option matches something, but no sample matches all of them";
}

}  // namespace sprof
