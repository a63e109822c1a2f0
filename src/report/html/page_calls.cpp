#include "report/html/page_calls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "profile/activity/ranked_calls.hpp"
#include "profile/timed_calls.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

constexpr size_t kMostPageCalls = 200'000;  // sprof-report(1) and docs/html.md state it.

// Numbers call sites and entries, and lists the frames at each.
class CallPlaces {
 public:
  CallPlaces(const PageRun& run, PageFrames& frames) : run_(run), frames_(frames) {}

  size_t index_of(LocationId location) {
    const auto [entry, is_new] = indexes_.try_emplace(location, list_.size());
    if (is_new) list_.push_back(frames_.frames_at(run_, run_.graph.profile(), location));
    return entry->second;
  }
  const Json& list() const { return list_; }

 private:
  const PageRun& run_;
  PageFrames& frames_;
  std::unordered_map<LocationId, size_t> indexes_;
  Json list_ = Json::array();
};

Json timing_json(const ProbedFunction::Timing& timing, const CallGraph& graph) {
  const Distribution& durations = timing.durations;
  return {{"total", graph.seconds_of_cycles(timing.total_cycles) * 1e9},
          {"self", graph.seconds_of_cycles(timing.self_cycles) * 1e9},
          {"isEstimate", timing.is_estimate},
          {"least", durations.min().count()},
          {"most", durations.max().count()},
          {"firstBucket", durations.first_bucket()},
          {"buckets", packed(column_of(durations.buckets(), std::identity()))}};
}

// Keeps the slowest, in their order. Gives the length from which none was dropped.
nanoseconds keep_slowest_calls(std::vector<Span>& calls) {
  if (calls.size() <= kMostPageCalls) return {};
  Numbers lengths = column_of(calls, [](const Span& call) { return call.duration.count(); });
  std::ranges::nth_element(lengths, lengths.begin() + kMostPageCalls, std::greater());
  const nanoseconds shortest_kept(lengths[kMostPageCalls] + 1);
  std::erase_if(calls, [&](const Span& call) { return call.duration < shortest_kept; });
  return shortest_kept;
}

}  // namespace

void write_page_calls(Json& json, const PageRun& run, PageFrames& frames) {
  const Profile& profile = run.graph.profile();
  CallPlaces places(run, frames);
  Json probed = Json::array();
  for (const ProbedFunction& function : profile.probed_functions) {
    probed.push_back({{"place", places.index_of(function.entry)},
                      {"calls", function.calls},
                      {"labelSet", function.labels}});
    if (function.timing) probed.back()["timing"] = timing_json(*function.timing, run.graph);
  }
  Json arcs = Json::array();
  for (const Arc& arc : profile.arcs) {
    arcs.push_back(
        {places.index_of(arc.call_site), places.index_of(arc.callee), arc.calls, arc.labels});
  }

  std::vector<Span> calls = kept_calls(profile);
  const size_t recorded = calls.size();
  const nanoseconds shortest_kept = keep_slowest_calls(calls);
  if (calls.size() < recorded) {
    json["notes"].push_back(fmt::format(
        "of {}, the page has only those of {} or more, so it cannot count the calls in a range; "
        "the command can",
        format_count(recorded, "traced call"), format_duration(to_seconds(shortest_kept.count()))));
  }
  const nanoseconds complete_from = std::max(shortest_kept, calls_are_complete_from(profile));
  const auto column = [&](auto number_of) { return packed_changes(column_of(calls, number_of)); };
  Json spans = {{"start", column([](const Span& call) { return call.start.count(); })},
                {"length", column([](const Span& call) { return call.duration.count(); })},
                {"thread", column([](const Span& call) { return call.thread; })},
                {"place", column([&](const Span& call) { return places.index_of(call.function); })},
                {"isOpen", column([](const Span& call) { return call.is_open; })}};
  json["calls"] = {{"probed", std::move(probed)},
                   {"arcs", std::move(arcs)},
                   {"spans", std::move(spans)},
                   {"places", places.list()},
                   {"completeFrom", complete_from.count()},
                   {"isTraceWhole", !profile.trace.empty() && complete_from.count() == 0}};
}

}  // namespace sprof
