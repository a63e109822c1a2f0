#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/call_graph.hpp"
#include "profile/ranking.hpp"

namespace sprof {

struct FunctionMatching;

// One figure in two profiles.
struct Change {
  Cost before;
  Cost after;
  std::optional<int64_t> run_noise;  // If either side has several runs.
  bool is_sampled = true;            // Otherwise, that is all of its noise.

  int64_t difference() const { return after.weight - before.weight; }
};

// Two profiles side by side. Functions are matched by name, so either may be a rebuild. Of a sum of
// runs, every figure is the mean.
class ProfileDiff {
 public:
  struct Function {
    std::string name;
    std::string plain_name;  // What JSON calls it.
    std::string module;
    Change self;
    Change total;
    std::optional<uint64_t> calls_before;
    std::optional<uint64_t> calls_after;
    Distribution durations_before;  // Of its timed calls.
    Distribution durations_after;
    bool is_gap = false;

    std::optional<int64_t> call_difference() const;
  };

  // Both must outlive the diff. An Error if they measure different things.
  ProfileDiff(const CallGraph& before, const CallGraph& after);

  const CallGraph& before() const { return before_; }
  const CallGraph& after() const { return after_; }
  // A profile that was recorded with -F 0 took no less time; its time is unknown.
  bool compares_time() const { return compares_time_; }
  bool compares_calls() const {
    return before_.profile().has_calls() && after_.profile().has_calls();
  }
  bool is_incomplete() const {
    return before_.profile().recording.is_incomplete() ||
           after_.profile().recording.is_incomplete();
  }
  size_t runs_before() const { return runs_before_; }
  size_t runs_after() const { return runs_after_; }
  bool has_several_runs() const { return runs_before_ > 1 || runs_after_ > 1; }
  const Change& whole() const { return whole_; }
  const std::vector<Function>& functions() const { return functions_; }

  // Every stack of either profile, keyed by index into functions(), at its greater weight.
  const FrameTree& tree() const { return tree_; }
  const Change& self_at(FrameTree::NodeId node) const { return self_at_[node]; }
  const Change& total_at(FrameTree::NodeId node) const { return total_at_[node]; }

  // The largest difference that chance would explain. Unknown for single runs of timed calls, or of
  // files without sample counts.
  std::optional<int64_t> noise(const Change& change) const;
  bool exceeds_noise(const Change& change) const;

  std::vector<const Function*> ranked(SortKey sort) const;  // Real changes first, largest first.

 private:
  void join_trees(const FrameTree& before, const FrameTree& after);
  void take_means(const FunctionMatching& matching);

  const CallGraph& before_;
  const CallGraph& after_;
  bool compares_time_;
  size_t runs_before_ = 1;
  size_t runs_after_ = 1;
  Change whole_;
  std::vector<Function> functions_;
  FrameTree tree_;
  std::vector<Change> self_at_;
  std::vector<Change> total_at_;
  double deviations_ = 0;
};

}  // namespace sprof
