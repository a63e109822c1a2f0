#pragma once

#include <vector>

#include "profile/profile.hpp"

namespace sprof {

// What each id of a profile has become in a sum.
struct SumIds {
  std::vector<MeasureId> measures;
  std::vector<LocationId> locations;
  std::vector<ThreadId> threads;
  std::vector<SampleId> samples;
  std::vector<LabelSetId> label_sets;
};

// Lines up the events and calls of several profiles by the wall clock.
class TimelineSum {
 public:
  // After everything else of `profile` has been added to `sum`.
  void add(const Profile& profile, const SumIds& ids, Profile& sum);

  // Counts times from the earliest start. Unless every profile had times, the sum has none.
  void finish(Profile& sum) const;

 private:
  void add_calls(const Profile& profile, const SumIds& ids, nanoseconds shift, Profile& sum);
  void count(int64_t amount);

  size_t profiles_ = 0;
  size_t with_times_ = 0;
  std::chrono::system_clock::time_point origin_;  // The start of the first profile.
  TimeRange extent_;                              // Of all, from `origin_`.
  int64_t amounts_ = 0;
  size_t slow_calls_after_trim_ = 0;
  bool is_trace_cut_ = false;
};

}  // namespace sprof
