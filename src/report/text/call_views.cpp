#include "report/text/call_views.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "profile/activity/activities.hpp"
#include "profile/activity/lock_waits.hpp"
#include "profile/activity/ranked_calls.hpp"
#include "profile/breakdowns.hpp"
#include "report/percentiles.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr size_t kTimedFunctionsShown = 10;
constexpr size_t kCalleesShown = 5;
constexpr size_t kHolderActivitiesShown = 3;
constexpr size_t kFramesOnTerminal = 8;
constexpr int64_t kNegligibleShare = 50;  // One part in this many.
constexpr int64_t kNoticeableShare = 10;

// Precise enough to compare with a program's own log.
std::string exact_length(nanoseconds length) {
  if (length < 1ms) return format_length(length);
  const double seconds = to_seconds(length.count());
  return length < 10s ? fmt::format("{:.2f}ms", seconds * 1e3) : fmt::format("{:.3f}s", seconds);
}

// To three digits, and never down: "from this length on" must stay true.
std::string length_rounded_up(nanoseconds length) {
  int64_t unit = 1;
  while (length.count() / unit >= 1000) unit *= 10;
  return format_length(nanoseconds((length.count() + unit - 1) / unit * unit));
}

std::string time_of_day(const Recording& recording, nanoseconds offset) {
  const auto since_epoch = recording.start.time_since_epoch() + offset;
  const std::time_t whole = since_epoch / 1s;
  std::tm local{};
  localtime_r(&whole, &local);
  return fmt::format("{:02}:{:02}:{:02}.{:03}", local.tm_hour, local.tm_min, local.tm_sec,
                     since_epoch % 1s / 1ms);
}

// The last `most` frames and the first, or all for zero.
std::string path_text(const CallGraph& graph, const ThreadActivity& activity, size_t most) {
  std::vector<std::string_view> names;
  for (const CallGraph::NodeId node : activity.path) names.emplace_back(graph.nodes()[node].name);
  if (most != 0 && names.size() > most + 2) {
    names.erase(names.begin() + 2, names.end() - static_cast<ptrdiff_t>(most));
    names[1] = "...";
  }
  if (activity.includes_callees) names.emplace_back("...");
  return fmt::format("{}", fmt::join(names, " > "));
}

class SlowCallPrinter {
 public:
  SlowCallPrinter(const TextView& view, const CallGraph& unfiltered)
      : view_(view), own_(view.graph) {
    if (has_lock_holders(view.profile())) holders_.emplace(unfiltered);
  }

  std::string print(size_t rank, const RankedCall& call) const {
    const Span& span = call.span;
    const std::string name = view_.function(view_.graph.node_at(span.function)).text;
    std::string text = view_.style.paragraph(
        fmt::format("{}. {} {} {} on {}, from {:.4f}s ({})", rank, name,
                    span.is_open ? "was still running after" : "took", exact_length(span.duration),
                    thread_title(view_.profile().threads[span.thread]),
                    to_seconds(span.start.count()),
                    time_of_day(view_.profile().recording, span.start)),
        Tone::Strong, 3);
    const std::vector<ThreadActivity> activities = own_.during_call(span);
    const int64_t whole = is_time() ? span.duration.count() : total_of(activities);
    for (const ThreadActivity& activity : activities) {
      if (activity.amount < whole / kNegligibleShare) break;
      const std::string path = path_text(view_.graph, activity, most_frames());
      text += row(0, activity.amount, name_of(activity.state),
                  !activity.path.empty()      ? path
                  : activity.includes_callees ? name + " > ..."
                                              : name + " itself",
                  activity.amount > whole / 2 ? Tone::Hot : Tone::Plain);
      if (activity.lock_holder != kNoThread && holders_) text += holder_rows(activity);
    }
    const int64_t unseen = whole - total_of(activities);
    if (view_.graph.has_time() && unseen > whole / kNoticeableShare) {
      text += row(0, unseen, "unknown", why_unseen(span), Tone::Faint);
    }
    return text + callee_rows(call);
  }

 private:
  static constexpr size_t kTextColumn = 21;

  bool is_time() const { return view_.profile().recording.measures_time(); }
  size_t most_frames() const { return view_.style.width != 0 ? kFramesOnTerminal : 0; }

  std::string row(size_t indent, int64_t amount, const char* label, const std::string& text,
                  Tone tone) const {
    const std::string figure =
        is_time() ? format_length(nanoseconds(amount)) : view_.format.amount(amount);
    return labelled(indent, figure, label, text, tone);
  }

  std::string labelled(size_t indent, const std::string& figure, const char* label,
                       const std::string& text, Tone tone) const {
    return view_.style.paragraph(
        fmt::format("{:{}}{:>9}  {:<8}  {}", "", indent, figure, label, text), tone,
        indent + kTextColumn);
  }

  std::string holder_rows(const ThreadActivity& wait) const {
    constexpr size_t kIndent = kTextColumn - 3;
    std::vector<ThreadActivity> meanwhile = holders_->during(wait.lock_holder, wait.waits);
    std::erase_if(meanwhile, [&](const ThreadActivity& each) {
      return each.path.empty() || each.amount < wait.amount / kNegligibleShare;
    });
    keep_top(meanwhile, kHolderActivitiesShown);
    std::string text = labelled(0, "", "",
                                fmt::format("the lock was held by {}{}",
                                            thread_title(view_.profile().threads[wait.lock_holder]),
                                            meanwhile.empty() ? "" : ", which meanwhile spent"),
                                Tone::Warm);
    for (const ThreadActivity& activity : meanwhile) {
      std::string path = path_text(holders_->graph(), activity, most_frames());
      if (activity.lock_holder != kNoThread) {
        path +=
            ", for a lock held by " + thread_title(view_.profile().threads[activity.lock_holder]);
      }
      text += row(kIndent, activity.amount, name_of(activity.state), path, Tone::Plain);
    }
    return text;
  }

  const char* why_unseen(const Span& call) const {
    const Recording& recording = view_.profile().recording;
    if (recording.frequency != 0 && call.duration < 4 * nanoseconds(1s) / recording.frequency) {
      return "between samples";
    }
    if (recording.is_filtered) return "not sampled, or filtered out";
    return recording.shows_wall_time() ? "not sampled"
                                       : "not sampled; a recording with --wall shows waits";
  }

  std::string callee_rows(const RankedCall& call) const {
    std::vector<CalleeTime> callees = call.callees;
    const size_t omitted = keep_top(callees, view_.style.width != 0 ? kCalleesShown : 0);
    std::string text;
    for (const CalleeTime& callee : callees) {
      const std::string name = view_.function(view_.graph.node_at(callee.function)).text;
      if (callee.calls == 0) {  // Time that sprof itself took.
        if (callee.time > call.span.duration / kNegligibleShare)
          text += labelled(0, format_length(callee.time), "timed", name, Tone::Faint);
        continue;
      }
      text += labelled(0, format_length(callee.time), "timed",
                       fmt::format("{}, {}{}", name, call.has_all_callees ? "" : "at least ",
                                   format_count(callee.calls, "call")),
                       Tone::Plain);
    }
    if (omitted == 0) return text;
    return text + labelled(0, "", "timed", "and " + format_count(omitted, "quicker function"),
                           Tone::Faint);
  }

  const TextView& view_;
  ActivityFinder own_;
  std::optional<ActivityFinder> holders_;
};

bool has_durations(const CallGraph::Node& node) {
  return node.timing && !node.timing->durations.empty();
}

std::string completeness(const Profile& profile, std::optional<nanoseconds> least) {
  const nanoseconds complete_from = calls_are_complete_from(profile);
  if (least && *least >= complete_from)
    return fmt::format("Every call of {} or more was kept.", format_length(*least));
  if (complete_from.count() == 0) return "Every timed call was kept.";
  return fmt::format("Every call of {} or more was kept; shorter ones may be missing.",
                     length_rounded_up(complete_from));
}

}  // namespace

std::vector<CallGraph::NodeId> rank_timed_functions(const CallGraph& graph, Ranking ranking) {
  if (std::ranges::none_of(graph.nodes(), has_durations)) return {};
  const size_t top = std::exchange(ranking.top, 0);
  std::vector<CallGraph::NodeId> nodes = rank_functions(graph, ranking).nodes;
  std::erase_if(nodes, [&](CallGraph::NodeId node) { return !has_durations(graph.nodes()[node]); });
  if (!ranking.sort) {
    std::ranges::stable_sort(nodes, std::greater(), [&](CallGraph::NodeId node) {
      return graph.nodes()[node].timing->total_cycles;
    });
  }
  keep_top(nodes, top);
  return nodes;
}

TextTable durations_table(const TextView& view, const std::vector<CallGraph::NodeId>& nodes) {
  using Kind = TextTable::Kind;
  TextTable table({{"timed calls", Kind::Number, 2},
                   {"least", Kind::Number, 3},
                   {"median"},
                   {"p90", Kind::Number, 1},
                   {"p99"},
                   {"most"},
                   {"function", Kind::Text},
                   {"module", Kind::Text, 4}});
  for (const CallGraph::NodeId id : nodes) {
    const CallGraph::Node& node = view.graph.nodes()[id];
    if (!has_durations(node)) continue;
    const Distribution& durations = node.timing->durations;
    TextTable::Row row = {count_cell(durations.count())};
    for (const Percentile& percentile : kPercentiles) {
      row.push_back(
          {(node.timing->is_estimate ? "~" : "") + format_length(percentile.of(durations))});
    }
    row.insert(row.end(), {view.function(id), view.module(id)});
    table.add(std::move(row));
  }
  return table;
}

std::string slowest_view(const TextView& view, const CallGraph& unfiltered,
                         std::optional<nanoseconds> least) {
  const Profile& profile = view.profile();
  const RankedCalls ranked = rank_calls(profile, view.ranking.top);
  std::vector<CallGraph::NodeId> functions;
  for (const RankedCall& call : ranked.calls) {
    const CallGraph::NodeId node = view.graph.node_at(call.span.function);
    if (std::ranges::count(functions, node) == 0) functions.push_back(node);
    if (functions.size() == kTimedFunctionsShown) break;
  }
  std::string text = durations_table(view, functions).render(view.style);
  if (!text.empty()) text += '\n';
  text += view.style.paragraph(completeness(profile, least));
  if (ranked.calls.empty()) {
    return text + view.style.paragraph(profile.recording.is_filtered
                                           ? "None of them matches the filters."
                                           : "No timed call ended during the recording.");
  }
  const SlowCallPrinter printer(view, unfiltered);
  for (size_t index = 0; index < ranked.calls.size(); ++index)
    text += '\n' + printer.print(index + 1, ranked.calls[index]);
  if (ranked.omitted > 0) text += '\n' + view.omitted(ranked.omitted, "shorter call");
  return text + view.legend(
                    "Under each call: the stacks that were sampled during it, from the function "
                    "down; \"> ...\" adds lighter ones below. runnable: waiting for a CPU. timed: "
                    "a timed function that it called, measured exactly. --during FUNCTION "
                    "--slower-than DURATION narrows any view to such calls.");
}

std::string lock_waits_view(const TextView& view, const CallGraph& unfiltered) {
  using Kind = TextTable::Kind;
  std::vector<LockWaits> groups = lock_waits(view.graph);
  if (groups.empty()) return "";
  const size_t omitted = keep_top(groups, view.ranking.top);
  const std::vector<ProfiledThread>& threads = view.profile().threads;
  const ActivityFinder holders(unfiltered);
  TextTable table({{"lock waits"},
                   {"in", Kind::Text},
                   {"waiter", Kind::Text, 1},
                   {"lock holder", Kind::Text},
                   {"holder was mostly in", Kind::Text}});
  for (const LockWaits& group : groups) {
    std::vector<ThreadActivity> meanwhile = holders.during(group.holder, group.when);
    std::erase_if(meanwhile, [](const ThreadActivity& each) { return each.path.empty(); });
    table.add({view.amount(group.time),
               view.function(group.function),
               {group.waiters.size() == 1 ? thread_title(threads[*group.waiters.begin()])
                                          : format_count(group.waiters.size(), "thread")},
               {thread_title(threads[group.holder])},
               {meanwhile.empty()
                    ? ""
                    : path_text(unfiltered, meanwhile.front(), view.style.width != 0 ? 2 : 0)}});
  }
  return table.render(view.style) + view.omitted(omitted, "row") +
         view.legend("lock waits: time asleep on a mutex or rwlock whose holder could be read.");
}

}  // namespace sprof
