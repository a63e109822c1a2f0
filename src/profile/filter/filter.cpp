#include "profile/filter/filter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "profile/filter/selection.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

constexpr std::array<std::pair<const char*, std::vector<std::string> Filter::*>, 6>
    kPatternOptions = {{
        {"focus", &Filter::focus},
        {"ignore", &Filter::ignore},
        {"module", &Filter::modules},
        {"thread", &Filter::threads},
        {"process", &Filter::processes},
        {"label", &Filter::labels},
    }};

constexpr std::array<std::pair<std::string_view, StateFilter>, 5> kStateNames = {{
    {"running", StateFilter::Running},
    {"waiting", StateFilter::Waiting},
    {"user", StateFilter::User},
    {"kernel", StateFilter::Kernel},
    {"runnable", StateFilter::Runnable},
}};

// Exact, and as it can be typed again.
std::string duration_argument(nanoseconds duration) {
  auto value = static_cast<double>(duration.count());
  for (const char* unit : {"ns", "us", "ms"}) {
    if (value < 1000 && value != 0) return fmt::format("{:.10g}{}", value, unit);
    value /= 1000;
  }
  return fmt::format("{:.10g}s", value);
}

void remove_unwanted_calls(Profile& profile, const Selection& selection) {
  std::erase_if(profile.slow_calls,
                [&](const SlowCall& call) { return !selection.keeps(call.span); });
  for (const ChunkedList<Span> all = std::exchange(profile.trace, {}); const Span& span : all) {
    if (selection.keeps(span)) profile.trace.push_back(span);
  }
}

void note_what_is_left(Profile& profile, const std::string& description, int64_t weight_before) {
  profile.recording.is_filtered = true;
  if (weight_before == 0) return;
  const WeightFormat format(profile.recording, weight_before);
  profile.recording.notes.push_back(
      fmt::format("{} keeps {} of the profile's {}; shares are of that part", description,
                  format.share(totals_of(profile).weight()), format.amount(weight_before)));
}

}  // namespace

StateFilter Filter::wanted_state() const {
  for (const auto& [name, value] : kStateNames) {
    if (name == state) return value;
  }
  return StateFilter::Any;
}

std::vector<Filter> Filter::by_option() const {
  std::vector<Filter> parts;
  for (const auto& [name, patterns] : kPatternOptions) {
    if (!(this->*patterns).empty()) parts.emplace_back().*patterns = this->*patterns;
  }
  if (!state.empty()) parts.push_back({.state = state});
  if (chooses_times()) parts.push_back(time_options());
  return parts;
}

std::vector<Filter> Filter::by_alternative() const {
  std::vector<Filter> parts;
  for (const auto& [name, patterns] : kPatternOptions) {
    if (patterns == &Filter::ignore || (this->*patterns).size() < 2) continue;
    for (const std::string& pattern : this->*patterns) {
      std::vector<std::string>& narrowed = parts.emplace_back(*this).*patterns;
      // Labels with different keys are no alternatives: all must hold.
      const std::string key =
          patterns == &Filter::labels ? pattern.substr(0, pattern.find('=') + 1) : "";
      std::erase_if(narrowed, [&](const std::string& other) {
        return other != pattern && other.starts_with(key);
      });
    }
  }
  return parts;
}

std::string Filter::description() const {
  std::string text;
  const auto add = [&](const char* option, const std::string& value) {
    text += fmt::format("{}--{} {}", text.empty() ? "" : " ", option, value);
  };
  for (const auto& [name, patterns] : kPatternOptions) {
    for (const std::string& pattern : this->*patterns) add(name, pattern);
  }
  if (!state.empty()) add("state", state);
  for (const std::string& pattern : during) add("during", pattern);
  if (slower_than) add("slower-than", duration_argument(*slower_than));
  if (from) add("from", duration_argument(*from));
  if (to) add("to", duration_argument(*to));
  return text;
}

void apply_filter(Profile& profile, const Selection& selection) {
  const Filter& filter = selection.filter();
  std::vector<std::string>& notes = profile.recording.notes;
  const int64_t weight_before = totals_of(profile).weight();
  if (selection.times()) selection.times()->apply(profile);
  if (filter.by_option().empty()) return;  // --slower-than alone leaves every sample.
  int64_t unplaced = 0;  // Time that the filter may have wanted, had anyone seen its stack.
  for (const Gap& gap : profile.gaps) {
    if (!selection.keeps(gap)) unplaced += profile.weight_of(gap);
  }
  const auto remove_from = [&](auto& rows) {
    std::erase_if(rows, [&](const auto& row) { return !selection.keeps(row); });
  };
  profile.remove_samples_if(
      [&](const Sample& sample) { return sample.values.empty() || !selection.keeps(sample); });
  remove_from(profile.gaps);
  remove_from(profile.arcs);
  remove_from(profile.probed_functions);
  remove_from(profile.transfers);
  remove_from(profile.gauges);
  remove_unwanted_calls(profile, selection);
  if (filter.wanted_state() == StateFilter::Running) {
    // The rest of a gap's wall time may have been spent asleep.
    for (Gap& gap : profile.gaps) gap.values.wall = std::min(gap.values.wall, gap.values.cpu);
  }
  note_what_is_left(profile, filter.description(), weight_before);
  notes.insert(notes.end(), selection.unmatched_patterns().begin(),
               selection.unmatched_patterns().end());

  const bool chooses_functions = !filter.focus.empty() || !filter.ignore.empty();
  if ((chooses_functions || filter.chooses_threads() || filter.chooses_times()) &&
      unplaced > weight_before / 10) {
    notes.push_back(fmt::format(
        "no sample covers {} of the profile, so the filter leaves that out wherever it was spent",
        WeightFormat(profile.recording, weight_before).share(unplaced)));
  }
  if (selection.splits_calls()) {
    notes.emplace_back("calls are left out: they are not counted by thread");
  }
  if (chooses_functions && profile.has_calls()) {
    notes.emplace_back("a function's calls are still those from all its callers");
  }
}

void apply_filter(Profile& profile, const Filter& filter) {
  if (!filter.description().empty()) apply_filter(profile, Selection(profile, filter));
}

void drop_inline_frames(Profile& profile) {
  for (Location& location : profile.locations) location.lines = {location.lines.back()};
}

void keep_top_functions(Profile& profile, GraphOptions options, const Ranking& ranking) {
  if (ranking.top == 0) return;
  const CallGraph graph(profile, options);
  const RankedFunctions ranked = rank_functions(graph, ranking);
  if (ranked.omitted == 0) return;
  std::vector<bool> is_top(graph.nodes().size());
  std::vector<std::string> top_gaps;
  for (const CallGraph::NodeId node : ranked.nodes) {
    is_top[node] = true;
    if (graph.nodes()[node].is_gap) top_gaps.push_back(graph.nodes()[node].name);
  }
  profile.remove_samples_if([&](const Sample& sample) {
    return sample.stack == kEmptyStack || !is_top[graph.leaf_of(sample.stack)];
  });
  std::erase_if(profile.arcs, [&](const Arc& arc) { return !is_top[graph.node_at(arc.callee)]; });
  std::erase_if(profile.probed_functions,
                [&](const ProbedFunction& each) { return !is_top[graph.node_at(each.entry)]; });
  std::erase_if(profile.gaps, [&](const Gap& gap) {
    return std::count(top_gaps.begin(), top_gaps.end(), gap.name) == 0;
  });
  note_what_is_left(profile, fmt::format("--top {}", ranking.top), graph.totals().weight());
}

}  // namespace sprof
