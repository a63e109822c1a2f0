#pragma once

#include <vector>

#include "profile/call_graph.hpp"
#include "profile/filter/filter.hpp"
#include "profile/filter/time_selection.hpp"

namespace sprof {

// Whether it passes --thread, --process and --label.
bool is_chosen(const ProfiledThread& thread, const Filter& filter, const Profile& profile);

// Decides what a filter keeps of one profile. The filter must outlive it.
class Selection {
 public:
  // An Error if the filter asks about times that the profile lacks.
  Selection(const Profile& profile, const Filter& filter);

  bool keeps(const Sample& sample) const;  // Whenever it was taken: see times().
  bool keeps(const Gap& gap) const;
  bool keeps(const Arc& arc) const;
  bool keeps(const ProbedFunction& function) const;
  bool keeps(const Transfer& transfer) const {
    return label_sets_[transfer.labels] && locations_[transfer.from].passes();
  }
  bool keeps(const Span& call) const {
    return threads_[call.thread] && keeps_calls_to(call.function);
  }
  bool keeps(const Gauge& gauge) const { return label_sets_[gauge.labels]; }
  const std::optional<TimeSelection>& times() const { return times_; }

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
  StateFilter state_;
  std::optional<TimeSelection> times_;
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
