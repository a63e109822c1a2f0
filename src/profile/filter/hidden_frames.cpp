#include "profile/filter/hidden_frames.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "profile/filter/similar_names.hpp"
#include "profile/ranking.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

constexpr const char* kHiddenName = "[hidden]";

// By node. Names may hold an '@' too, so a pattern is split only if it matches no whole name.
std::vector<bool> nodes_matching_pattern(const CallGraph& graph, const std::string& pattern) {
  const auto matches_of = [&](const auto& test) {
    std::vector<bool> matches;
    for (const CallGraph::Node& node : graph.nodes()) matches.push_back(test(node));
    return matches;
  };
  std::vector<bool> whole =
      matches_of([&](const auto& node) { return name_matches(pattern, node); });
  const size_t at = pattern.rfind('@');
  if (at == std::string::npos || std::ranges::count(whole, true) > 0) return whole;
  const std::string glob = at == 0 ? "*" : pattern.substr(0, at);
  const std::vector<std::string> module = {pattern.substr(at + 1)};
  return matches_of([&](const CallGraph::Node& node) {
    return node.module != kNoModule &&
           module_matches(module, graph.profile().modules[node.module]) && name_matches(glob, node);
  });
}

struct FrameVerdicts {
  std::vector<bool> is_hidden;         // By FunctionId.
  std::vector<std::string> unmatched;  // A sentence for each pattern that matches nothing.
  bool shows_anything = false;
};

FrameVerdicts judge_frames(const Profile& profile, const FrameChoice& choice) {
  const CallGraph graph(profile, {.inline_frames = true});
  FrameVerdicts verdicts;
  const auto matching_any = [&](const std::vector<std::string>& patterns) {
    std::vector<bool> any(graph.nodes().size());
    for (const std::string& pattern : patterns) {
      const std::vector<bool> matches = nodes_matching_pattern(graph, pattern);
      std::transform(any.begin(), any.end(), matches.begin(), any.begin(), std::logical_or<>());
      if (std::ranges::count(matches, true) > 0) continue;
      const std::string similar = similar_functions(graph, pattern.substr(0, pattern.rfind('@')));
      verdicts.unmatched.push_back(fmt::format("no function matches '{}'{}", pattern,
                                               similar.empty() ? "" : "; try " + similar));
    }
    return any;
  };
  const std::vector<bool> shown = matching_any(choice.show);
  const std::vector<bool> hidden = matching_any(choice.hide);
  verdicts.shows_anything = choice.show.empty() || std::ranges::count(shown, true) > 0;
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const Function& function = profile.functions[id];
    const CallGraph::NodeId node = graph.node_of(id);
    const bool tells_of_loss =
        function.marker == Marker::Truncated || function.marker == Marker::FramesLeftOut;
    const bool is_shown = choice.show.empty() || shown[node] || function.kind == FrameKind::Marker;
    verdicts.is_hidden.push_back(!tells_of_loss && (hidden[node] || !is_shown));
  }
  return verdicts;
}

class FrameHider {
 public:
  FrameHider(Profile& profile, const std::vector<bool>& is_hidden, bool inline_frames)
      : profile_(profile), is_hidden_(is_hidden) {
    const size_t count = profile.locations.size();
    for (LocationId id = 0; id < count; ++id) remains_.push_back(remainder_of(id, inline_frames));
    nobody_ = profile.add_marker(kHiddenName);
  }

  // Gives the weight that changed hands.
  int64_t rewrite_samples() {
    StackTable& stacks = profile_.stacks;
    std::vector<NewStack> rewritten;
    const size_t count = stacks.size();
    for (StackId stack = 0; stack < count; ++stack) {
      const StackId caller = stacks.caller(stack);
      NewStack now = caller == kEmptyStack ? NewStack() : rewritten[caller];
      const std::optional<LocationId> leaf = remains_[stacks.leaf(stack)];
      now.lost_frames |= !leaf;
      if (leaf) {
        now.stack = stacks.push(now.stack, *leaf);
        now.has_code |= profile_.function_at(*leaf).kind != FrameKind::Marker;
      }
      rewritten.push_back(now);
    }
    int64_t moved = 0;
    for (Sample& sample : profile_.samples) {
      if (sample.stack == kEmptyStack) continue;
      const LocationId leaf = stacks.leaf(sample.stack);
      if (!remains_[leaf] || innermost(*remains_[leaf]) != innermost(leaf)) {
        moved += profile_.weight_of(sample);
      }
      const NewStack& now = rewritten[sample.stack];
      sample.stack = now.lost_frames && !now.has_code ? with_stand_in(now.stack) : now.stack;
    }
    return moved;
  }

  // A count knows only the direct caller, so calls from a hidden one cannot go to the next.
  void rewrite_calls() {
    const auto is_gone = [&](LocationId entry) {
      return is_hidden_[profile_.locations[entry].lines.back().function];
    };
    std::erase_if(profile_.arcs, [&](const Arc& arc) { return is_gone(arc.callee); });
    for (Arc& arc : profile_.arcs) arc.call_site = remains_[arc.call_site].value_or(nobody_);
    std::erase_if(profile_.probed_functions, [&](const auto& each) { return is_gone(each.entry); });
    std::erase_if(profile_.slow_calls,
                  [&](const auto& call) { return is_gone(call.span.function); });
    for (SlowCall& call : profile_.slow_calls) {
      std::erase_if(call.callees, [&](const CalleeTime& each) { return is_gone(each.function); });
    }
    for (const ChunkedList<Span> all = std::exchange(profile_.trace, {}); const Span& span : all) {
      if (!is_gone(span.function)) profile_.trace.push_back(span);
    }
  }

 private:
  struct NewStack {
    StackId stack = kEmptyStack;
    bool has_code = false;
    bool lost_frames = false;
  };

  FunctionId innermost(LocationId id) const {
    return profile_.locations[id].lines.front().function;
  }

  std::optional<LocationId> remainder_of(LocationId id, bool inline_frames) {
    Location location = profile_.locations[id];
    const auto is_hidden = [&](const SourceLine& line) { return is_hidden_[line.function]; };
    if (!inline_frames) return is_hidden(location.lines.back()) ? std::nullopt : std::optional(id);
    if (std::erase_if(location.lines, is_hidden) == 0) return id;
    if (location.lines.empty()) return std::nullopt;
    profile_.locations.push_back(std::move(location));
    return static_cast<LocationId>(profile_.locations.size() - 1);
  }

  // For a stack of which only markers are left: a frame to bear the cost, inside any "[truncated]".
  StackId with_stand_in(StackId markers) {
    StackTable& stacks = profile_.stacks;
    std::vector<LocationId> frames;
    for (; markers != kEmptyStack; markers = stacks.caller(markers)) {
      frames.push_back(stacks.leaf(markers));
    }
    const bool is_cut =
        !frames.empty() && profile_.function_at(frames.back()).marker == Marker::Truncated;
    frames.insert(frames.end() - (is_cut ? 1 : 0), nobody_);
    StackId stack = kEmptyStack;
    for (; !frames.empty(); frames.pop_back()) stack = stacks.push(stack, frames.back());
    return stack;
  }

  Profile& profile_;
  const std::vector<bool>& is_hidden_;
  std::vector<std::optional<LocationId>> remains_;  // By location: what is left of it.
  LocationId nobody_ = 0;
};

}  // namespace

std::string FrameChoice::description() const {
  std::string text;
  for (const std::string& pattern : hide) text += " --hide " + pattern;
  for (const std::string& pattern : show) text += " --show " + pattern;
  return text.erase(0, 1);
}

void hide_frames(const std::vector<Profile*>& profiles, const FrameChoice& choice,
                 bool inline_frames) {
  if (choice.empty()) return;
  std::vector<FrameVerdicts> verdicts;
  for (const Profile* profile : profiles) {
    if (!profile->has_stacks()) {
      throw Error(
          "cannot apply {}: without stacks, there is no caller to take the time; --ignore and "
          "--focus drop it instead, or record with `sprof run`",
          choice.description());
    }
    verdicts.push_back(judge_frames(*profile, choice));
  }
  if (std::ranges::none_of(verdicts, &FrameVerdicts::shows_anything)) {
    throw Error("--show leaves no frame: {}", verdicts.back().unmatched.front());
  }
  for (size_t index = 0; index < profiles.size(); ++index) {
    Profile& profile = *profiles[index];
    FrameHider hider(profile, verdicts[index].is_hidden, inline_frames);
    const int64_t moved = hider.rewrite_samples();
    hider.rewrite_calls();
    std::vector<std::string>& notes = profile.recording.notes;
    const WeightFormat format(profile.recording, totals_of(profile).weight());
    notes.push_back(fmt::format(
        "{} takes frames out of the stacks{}", choice.description(),
        moved > 0 ? fmt::format(", and credits {} to callers", format.amount(moved)) : ""));
    notes.insert(notes.end(), verdicts[index].unmatched.begin(), verdicts[index].unmatched.end());
  }
}

}  // namespace sprof
