#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "profile/call_graph.hpp"
#include "profile/filter/filter.hpp"

namespace sprof {

// What --from, --to, --during and --slower-than keep of one profile. The filter must outlive it.
class TimeSelection {
 public:
  // An Error, which names the option that would have recorded it, if the profile lacks the data.
  TimeSelection(const CallGraph& graph, const Filter& filter);

  // Only if the filter chooses times: a row's values within them.
  const Values& values_of(SampleId sample) const { return values_[sample]; }
  bool keeps_any_call(const auto& is_wanted) const {
    return std::ranges::any_of(calls_, is_wanted);
  }

  // Leaves the rows in place, with the values, events and calls of the chosen times.
  void apply(Profile& profile) const;

 private:
  void check_range(const Profile& profile) const;
  void find_windows(const CallGraph& graph);
  void note_completeness(const CallGraph& graph, const std::vector<bool>& is_concerned);
  void select_events(const Profile& profile);
  void add_part(const Profile& profile, const Event& part);
  bool keeps(const Span& call) const;
  void apply_to_calls(Profile& profile) const;

  const Filter& filter_;
  TimeRange range_;
  std::vector<std::vector<TimeRange>> windows_;  // With --during, by thread: in order, and apart.
  std::vector<Values> values_;
  EventTable events_;
  std::vector<Span> calls_;  // As from kept_calls().
  std::vector<std::string> notes_;
};

}  // namespace sprof
