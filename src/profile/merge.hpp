#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "profile/note_sum.hpp"
#include "profile/profile.hpp"
#include "profile/time/timeline_sum.hpp"

namespace sprof {

// Adds up profiles, one at a time, in memory that grows only with what is distinct in them.
// Weights are times and addresses are relative to their module, so rates and load addresses may
// differ. Their events line up by the wall clock.
class ProfileSum {
 public:
  // An Error if it measures something else than those before it. Its notes will name `file`.
  void add(Profile profile, const std::string& file = "");
  size_t count() const { return count_; }
  Profile take();

 private:
  struct MeasureTotal {
    size_t profiles = 0;
    int64_t amount = 0;
  };

  void absorb(const Profile& profile);
  void add_recording(const Recording& recording, bool has_calls);
  void add_measures(const Recording& recording);
  void add_values(Values& sum, const Values& values);
  std::vector<ModuleId> add_modules(const Profile& profile);
  std::vector<LocationId> add_locations(const Profile& profile,
                                        const std::vector<ModuleId>& modules);
  void add_samples(const Profile& profile);
  std::vector<LabelSetId> add_label_sets(const Profile& profile);
  void add_gaps(const Profile& profile);
  void add_calls(const Profile& profile);
  void add_transfers(const Profile& profile);

  size_t count_ = 0;
  Profile first_;  // Kept as it is unless a second comes.
  Profile sum_;
  Labels shared_labels_;
  NoteSum notes_;
  std::vector<MeasureTotal> measure_totals_;
  SumIds ids_;  // Of the profile being added.
  TimelineSum timeline_;
  size_t absorbed_ = 0;
  size_t with_calls_ = 0;
  bool has_other_commands_ = false;
  std::unordered_map<std::string, ModuleId> modules_;
  std::unordered_map<std::string, FunctionId> functions_;
  std::unordered_map<std::string, LocationId> locations_;
  std::map<ProfiledThread, ThreadId> threads_;
  std::map<Labels, LabelSetId> label_sets_ = {{Labels(), 0}};
  std::map<std::pair<std::string, LabelSetId>, size_t> gaps_;
  SampleIndex samples_;
  PairTable arc_ends_;
  PairTable arcs_;
  PairTable transfers_;
  PairTable probed_functions_;
};

}  // namespace sprof
