#include "profile/filter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

using Globs = std::vector<std::string>;

bool is_one_of(const Globs& globs, const std::string& name, int id) {
  return globs.empty() || std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
           return glob == name || glob_matches(glob, name) || glob == std::to_string(id);
         });
}

bool has_labels(const Globs& wanted, Labels labels, const Labels& more) {
  labels.insert(more.begin(), more.end());
  std::map<std::string, bool> satisfied;
  for (const std::string& condition : wanted) {
    const size_t equals = condition.find('=');
    const std::string key = condition.substr(0, equals);
    const auto label = labels.find(key);
    satisfied[key] |=
        label != labels.end() && glob_matches(condition.substr(equals + 1), label->second);
  }
  return std::all_of(satisfied.begin(), satisfied.end(), [](auto& key) { return key.second; });
}

std::vector<bool> matching_nodes(const CallGraph& graph, const Globs& globs) {
  std::vector<bool> matches;
  for (const CallGraph::Node& node : graph.nodes()) {
    matches.push_back(std::any_of(globs.begin(), globs.end(),
                                  [&](const auto& glob) { return name_matches(glob, node); }));
  }
  return matches;
}

void add_callees(const CallGraph& graph, std::vector<bool>& nodes) {
  std::vector<CallGraph::NodeId> pending;
  for (CallGraph::NodeId node = 0; node < nodes.size(); ++node) {
    if (nodes[node]) pending.push_back(node);
  }
  while (!pending.empty()) {
    const CallGraph::Node& node = graph.nodes()[pending.back()];
    pending.pop_back();
    for (const CallGraph::EdgeId edge : node.callees) {
      const CallGraph::NodeId callee = graph.edges()[edge].callee;
      if (!nodes[callee]) pending.push_back(callee);
      nodes[callee] = true;
    }
  }
}

// Decides what a filter keeps. It reads the profile only while it is being built.
class Selection {
 public:
  Selection(const Profile& profile, const Filter& filter) : filter_(filter) {
    const CallGraph graph(profile, {.inline_frames = true});
    select_locations(graph);
    select_stacks(profile);
    for (const ProfiledThread& thread : profile.threads) {
      threads_.push_back(is_one_of(filter.threads, thread.name, thread.tid) &&
                         is_one_of(filter.processes, thread.process_name, thread.pid) &&
                         has_labels(filter.labels, thread.labels, profile.recording.labels));
    }
  }

  bool keeps(const Sample& sample) const {
    const bool is_waiting = sample.state == ThreadState::Waiting;
    if (!filter_.state.empty() && is_waiting != (filter_.state == "waiting")) return false;
    return threads_[sample.thread] && sample.stack != kEmptyStack && stacks_[sample.stack].passes();
  }
  bool keeps_calls_to(LocationId entry) const {
    const Marks& marks = locations_[entry];
    return below_focus_[entry] && !marks.ignored && marks.in_module;
  }
  bool ignores(LocationId location) const { return locations_[location].ignored; }
  bool keeps_every_thread() const {
    return std::count(threads_.begin(), threads_.end(), false) == 0;
  }

 private:
  struct Marks {
    bool focused = false;
    bool ignored = false;
    bool in_module = false;

    bool passes() const { return focused && !ignored && in_module; }
  };

  void select_locations(const CallGraph& graph) {
    const Profile& profile = graph.profile();
    const std::vector<bool> focused = matching_nodes(graph, filter_.focus);
    const std::vector<bool> ignored = matching_nodes(graph, filter_.ignore);
    std::vector<bool> reached = focused;
    add_callees(graph, reached);
    std::vector<bool> modules;
    for (const Module& module : profile.modules) {
      modules.push_back(module_matches(filter_.modules, module));
    }
    for (const Location& location : profile.locations) {
      Marks marks{.focused = filter_.focus.empty(),
                  .in_module = filter_.modules.empty() ||
                               (location.module != kNoModule && modules[location.module])};
      bool is_reached = marks.focused;
      for (const SourceLine& line : location.lines) {
        marks.focused |= focused[graph.node_of(line.function)];
        marks.ignored |= ignored[graph.node_of(line.function)];
        is_reached |= reached[graph.node_of(line.function)];
      }
      // Without stacks, only the counted calls say what ran below the focus.
      if (graph.is_estimate()) marks.focused = is_reached;
      locations_.push_back(marks);
      below_focus_.push_back(is_reached);
    }
  }

  void select_stacks(const Profile& profile) {
    for (StackId stack = 0; stack < profile.stacks.size(); ++stack) {
      const LocationId leaf = profile.stacks.leaf(stack);
      Marks marks = locations_[leaf];
      if (const StackId caller = profile.stacks.caller(stack); caller != kEmptyStack) {
        marks.focused |= stacks_[caller].focused;
        marks.ignored |= stacks_[caller].ignored;
        // A system call belongs to the module that made it.
        if (profile.function_at(leaf).name.starts_with("[syscall")) {
          marks.in_module = stacks_[caller].in_module;
        }
      }
      stacks_.push_back(marks);
    }
  }

  const Filter& filter_;
  std::vector<Marks> locations_;
  std::vector<bool> below_focus_;
  std::vector<Marks> stacks_;
  std::vector<bool> threads_;
};

void note_what_is_left(Profile& profile, const std::string& description, int64_t weight_before) {
  profile.recording.is_filtered = true;
  if (weight_before == 0) return;
  const WeightFormat format(profile.recording, weight_before);
  profile.recording.notes.push_back(
      fmt::format("{} keeps {} of the profile's {}; shares are of that part", description,
                  format.share(totals_of(profile).weight()), format.amount(weight_before)));
}

}  // namespace

std::string Filter::description() const {
  std::string text;
  const auto add = [&](const char* option, const Globs& values) {
    for (const std::string& value : values) {
      text += fmt::format("{}--{} {}", text.empty() ? "" : " ", option, value);
    }
  };
  add("focus", focus);
  add("ignore", ignore);
  add("module", modules);
  add("thread", threads);
  add("process", processes);
  add("label", labels);
  if (!state.empty()) add("state", {state});
  return text;
}

void apply_filter(Profile& profile, const Filter& filter) {
  if (filter.description().empty()) return;
  const int64_t weight_before = totals_of(profile).weight();
  const Selection selection(profile, filter);
  std::erase_if(profile.samples, [&](const Sample& sample) { return !selection.keeps(sample); });
  std::erase_if(profile.arcs, [&](const Arc& arc) {
    return !selection.keeps_calls_to(arc.callee) || selection.ignores(arc.call_site);
  });
  std::erase_if(profile.probed_functions, [&](const ProbedFunction& function) {
    return !selection.keeps_calls_to(function.entry);
  });
  profile.gaps.clear();
  note_what_is_left(profile, filter.description(), weight_before);

  if (!profile.has_calls()) return;
  const bool chooses_threads = !filter.threads.empty() || !filter.processes.empty() ||
                               !has_labels(filter.labels, profile.recording.labels, {});
  if (chooses_threads && (profile.threads.empty() || !selection.keeps_every_thread())) {
    profile.arcs.clear();
    profile.probed_functions.clear();
    profile.recording.notes.emplace_back("calls are left out: they are not counted by thread");
  } else if (!filter.focus.empty() || !filter.ignore.empty()) {
    profile.recording.notes.emplace_back("a function's calls are still those from all its callers");
  }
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
  std::erase_if(profile.samples, [&](const Sample& sample) {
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
