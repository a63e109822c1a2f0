#include "profile/filter/selection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "profile/breakdowns.hpp"
#include "profile/filter/similar_names.hpp"

namespace sprof {
namespace {

using Globs = std::vector<std::string>;

bool is_one_of(const Globs& globs, const std::string& name, int id) {
  return globs.empty() || std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
           return spelling_matches(glob, name) || glob == std::to_string(id);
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
    matches.push_back(name_matches_any(globs, node));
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

bool is_in_state(StateFilter wanted, ThreadState state) {
  switch (wanted) {
    case StateFilter::Running: return state != ThreadState::Waiting;
    case StateFilter::Waiting: return state == ThreadState::Waiting;
    case StateFilter::User: return state == ThreadState::Running;
    case StateFilter::Kernel: return state == ThreadState::InKernel;
    case StateFilter::Runnable: return state == ThreadState::Runnable;
    case StateFilter::Any: break;
  }
  return true;
}

}  // namespace

bool is_chosen(const ProfiledThread& thread, const Filter& filter, const Profile& profile) {
  return (is_one_of(filter.threads, thread.name, thread.tid) ||
          is_one_of(filter.threads, name_to_show(thread), thread.tid)) &&
         (is_one_of(filter.processes, thread.process_name, thread.pid) ||
          (!thread.process_title.empty() &&
           is_one_of(filter.processes, thread.process_title, thread.pid))) &&
         has_labels(filter.labels, thread.labels, profile.recording.labels);
}

Selection::Selection(const Profile& profile, const Filter& filter)
    : filter_(filter), state_(filter.wanted_state()) {
  const CallGraph graph(profile, {.inline_frames = true});
  if (filter.needs_times()) times_.emplace(graph, filter);
  select_locations(graph);
  select_stacks(profile);
  for (const ProfiledThread& thread : profile.threads) {
    threads_.push_back(is_chosen(thread, filter, profile));
  }
  select_label_sets(profile);
  add_up(profile);
  for (const Globs* globs : {&filter.focus, &filter.ignore}) {
    for (const std::string& glob : *globs) {
      const auto is_match = [&](const auto& node) { return name_matches(glob, node); };
      if (std::ranges::any_of(graph.nodes(), is_match)) continue;
      const std::string similar = similar_functions(graph, glob);
      if (similar.empty() && globs == &filter.ignore) continue;
      unmatched_patterns_.push_back(fmt::format(
          "no function matches '{}'; {}", glob,
          similar.empty() ? "it may be too brief to be sampled, inlined, or named otherwise"
                          : "try " + similar));
    }
  }
}

bool Selection::keeps(const Sample& sample) const {
  return is_in_state(state_, sample.state) && threads_[sample.thread] &&
         sample.stack != kEmptyStack && stacks_[sample.stack].passes();
}

bool Selection::keeps(const Gap& gap) const {
  const bool needs_stack =
      !filter_.focus.empty() || !filter_.ignore.empty() || !filter_.modules.empty();
  if (needs_stack || filter_.chooses_threads() || filter_.chooses_times() ||
      !label_sets_[gap.labels])
    return false;
  // Running time that nobody saw may have been the kernel's as well as the user's.
  return state_ != StateFilter::User && is_in_state(state_, state_of(gap));
}

bool Selection::keeps(const Arc& arc) const {
  return label_sets_[arc.labels] && keeps_calls_to(arc.callee) &&
         !locations_[arc.call_site].ignored;
}

bool Selection::keeps(const ProbedFunction& function) const {
  return label_sets_[function.labels] && keeps_calls_to(function.entry);
}

bool Selection::keeps_calls_to(LocationId entry) const {
  const Marks& marks = locations_[entry];
  return below_focus_[entry] && !marks.ignored && marks.in_module;
}

void Selection::select_locations(const CallGraph& graph) {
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

void Selection::select_stacks(const Profile& profile) {
  for (StackId stack = 0; stack < profile.stacks.size(); ++stack) {
    const LocationId leaf = profile.stacks.leaf(stack);
    Marks marks = locations_[leaf];
    if (const StackId caller = profile.stacks.caller(stack); caller != kEmptyStack) {
      marks.focused |= stacks_[caller].focused;
      marks.ignored |= stacks_[caller].ignored;
      // A wait belongs to the module that it interrupted.
      const Marker marker = profile.function_at(leaf).marker;
      if (marker == Marker::Syscall || marker == Marker::WaitingForCpu) {
        marks.in_module = stacks_[caller].in_module;
      }
    }
    stacks_.push_back(marks);
  }
}

// What has no thread stays if its files are chosen by their labels, or all their threads are.
void Selection::select_label_sets(const Profile& profile) {
  struct Threads {
    size_t all = 0;
    size_t kept = 0;
  };
  // The set without labels may stand for any thread, as in a sum that an older sprof wrote.
  std::map<Labels, Threads> by_labels;
  for (ThreadId id = 0; id < profile.threads.size(); ++id) {
    if (profile.threads[id].stands_for_all()) continue;
    const auto count_under = [&](const Labels& labels) {
      Threads& threads = by_labels[labels];
      ++threads.all;
      threads.kept += threads_[id] ? 1 : 0;
    };
    count_under({});
    if (!profile.threads[id].labels.empty()) count_under(profile.threads[id].labels);
  }
  std::vector<bool> has_calls(profile.label_sets.size());
  for (const Arc& arc : profile.arcs) has_calls[arc.labels] = true;
  for (const ProbedFunction& function : profile.probed_functions) has_calls[function.labels] = true;

  const auto keeps_whole = [&](const Labels& labels, bool holds_calls) {
    const auto [all, kept] = by_labels[labels];
    const bool is_labelled = has_labels(filter_.labels, labels, profile.recording.labels);
    const bool is_whole = (is_labelled && !filter_.chooses_threads()) || (all > 0 && kept == all);
    splits_calls_ |= holds_calls && !is_whole && (kept > 0 || (all == 0 && is_labelled));
    return is_whole;
  };
  for (const Labels& labels : profile.label_sets) {
    label_sets_.push_back(keeps_whole(labels, has_calls[label_sets_.size()]));
  }
  for (ThreadId id = 0; id < profile.threads.size(); ++id) {
    const ProfiledThread& thread = profile.threads[id];
    if (thread.stands_for_all()) threads_[id] = keeps_whole(thread.labels, false);
  }
}

void Selection::add_up(const Profile& profile) {
  for (SampleId id = 0; id < profile.samples.size(); ++id) {
    const Sample& sample = profile.samples[id];
    const Values& values =
        times_ && filter_.chooses_times() ? times_->values_of(id) : sample.values;
    if (keeps(sample)) kept_samples_ += cost_of(sample.state, values[profile.recording.shown]);
  }
  if (times_ && filter_.chooses_times()) {
    keeps_anything_ = !kept_samples_.empty() ||
                      times_->keeps_any_call([&](const Span& call) { return keeps(call); });
    return;
  }
  const auto keeps_any = [&](const auto& rows) {
    return std::ranges::any_of(rows, [&](const auto& row) { return this->keeps(row); });
  };
  keeps_anything_ = !kept_samples_.empty() ||
                    std::ranges::any_of(profile.slow_calls,
                                        [&](const SlowCall& call) { return keeps(call.span); }) ||
                    keeps_any(profile.arcs) || keeps_any(profile.probed_functions) ||
                    std::ranges::any_of(profile.gaps, [&](const Gap& gap) {
                      return keeps(gap) && profile.weight_of(gap) > 0;
                    });
}

}  // namespace sprof
