#pragma once

#include <vector>

#include "profile/call_graph.hpp"
#include "profile/filter/filter.hpp"

namespace sprof {

// Decides what a filter keeps of one profile. The filter must outlive it.
class Selection {
 public:
  Selection(const Profile& profile, const Filter& filter);

  bool keeps(const Sample& sample) const;
  bool keeps(const Gap& gap) const;
  bool keeps(const Arc& arc) const;
  bool keeps(const ProbedFunction& function) const;

  const Filter& filter() const { return filter_; }
  bool keeps_anything() const { return keeps_anything_; }
  const Cost& kept_samples() const { return kept_samples_; }
  // Some calls go only because the filter keeps a part of the threads that made them.
  bool splits_calls() const { return splits_calls_; }
  // A sentence on each pattern of --focus that matches nothing, and on near misses of --ignore.
  const std::vector<std::string>& unmatched_patterns() const { return unmatched_patterns_; }

 private:
  struct Marks {
    bool focused = false;
    bool ignored = false;
    bool in_module = false;

    bool passes() const { return focused && !ignored && in_module; }
  };

  void select_locations(const CallGraph& graph);
  void select_stacks(const Profile& profile);
  void select_label_sets(const Profile& profile);
  void add_up(const Profile& profile);
  bool keeps_calls_to(LocationId entry) const;

  const Filter& filter_;
  std::vector<Marks> locations_;
  std::vector<bool> below_focus_;
  std::vector<Marks> stacks_;
  std::vector<bool> threads_;
  std::vector<bool> label_sets_;
  std::vector<std::string> unmatched_patterns_;
  Cost kept_samples_;
  bool keeps_anything_ = false;
  bool splits_calls_ = false;
};

}  // namespace sprof
