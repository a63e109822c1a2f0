#include "profile/compare/gate.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "profile/filter/filter_advice.hpp"
#include "profile/filter/selection.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

// With fewer samples before, chance alone could leave none after.
constexpr uint64_t kSamplesThatCannotVanish = 10;
constexpr double kMostGrowthOfUnseenShare = 0.25;
constexpr int64_t kLeastPercentOfEach = 1;

std::string name_of_amount(const Recording& recording) {
  return recording.shown < kFirstAddedMeasure ? "time" : measure_name(recording);
}

// The share of the time that the filter cannot judge, for want of a sample or of its callers.
double unseen_share(const Profile& profile, const Filter& filter) {
  const Totals totals = totals_of(profile);
  const int64_t cut = filter.focus.empty() ? 0 : totals.in_cut_stacks;
  return WeightFormat(profile.recording, totals.weight()).fraction(totals.unsampled + cut);
}

bool is_from_gmon(const Profile& profile) {
  const Recording& recording = profile.recording;
  return recording.unwinder == StackMethod::LeafOnly && !recording.was_sampled() &&
         !recording.measure().is_counted;
}

Result<> check_runs_are_whole(const Run& before, const Run& after, const Filter& filter) {
  for (const Run* side : {&after, &before}) {
    const Recording& recording = side->profile.recording;
    if (recording.is_incomplete()) return Failure("{} is incomplete", side->path);
    if (recording.is_checkpoint) {
      return Failure("{} is a checkpoint of a recording that had not finished", side->path);
    }
  }
  if (totals_of(after.profile).weight() == 0) {
    return Failure("{} has no {}", after.path, name_of_amount(after.profile.recording));
  }
  if (is_from_gmon(after.profile) && !is_from_gmon(before.profile) && filter.modules.empty()) {
    return Failure(
        "{} is a gmon file, which lacks the time in libraries; compare the program alone with "
        "--module",
        after.path);
  }
  if (after.profile.recording.is_filtered && !before.profile.recording.is_filtered &&
      filter.description().empty()) {
    return Failure("{} was filtered and {} was not; give the same filter here", after.path,
                   before.path);
  }
  return {};
}

Result<> check_filter_finds_time(const Run& before, const Run& after, const Filter& filter) {
  const auto vanished = [&](const Filter& part) {
    return Failure("no {} in {} matches {}; {}",
                   after.profile.recording.measures_time() ? "time" : "count", after.path,
                   part.description(), why_nothing_matches(after.profile, part));
  };
  const Selection selection(after.profile, filter);
  if (selection.kept_samples().weight == 0) {
    if (!selection.keeps_anything()) return vanished(filter);
    return Failure("no sample in {} matches {}", after.path, filter.description());
  }
  for (const Filter& part : filter.by_alternative()) {
    if (Selection(after.profile, part).keeps_anything()) continue;
    const Cost earlier = Selection(before.profile, part).kept_samples();
    const bool lacks_counts = earlier.samples == 0 && earlier.weight > 0;
    if (lacks_counts || earlier.samples >= kSamplesThatCannotVanish) return vanished(part);
  }
  const double unseen_before = unseen_share(before.profile, filter);
  const double unseen_after = unseen_share(after.profile, filter);
  if (unseen_after - unseen_before <= kMostGrowthOfUnseenShare) return {};
  return Failure("{} of {} is unsampled or in cut stacks, which {} cannot judge, against {} of {}",
                 format_percent(unseen_after), after.path, filter.description(),
                 format_percent(unseen_before), before.path);
}

Result<> check_same_code_is_counted(const Run& before, const Run& after) {
  const Recording& recording = after.profile.recording;
  if (!recording.measure().is_counted) return {};
  const std::vector<std::string> earlier = uncounted_modules(before.profile);
  for (const std::string& name : uncounted_modules(after.profile)) {
    for (ModuleId module = 0; module < before.profile.modules.size(); ++module) {
      if (before.profile.module_name(module) != name || std::ranges::count(earlier, name) != 0)
        continue;
      return Failure("{} has counts in {}, and {} has none; record both alike", before.path, name,
                     after.path);
    }
  }
  for (const std::string& note : recording.notes) {
    if (recording.shown == recording.find_blocks() && note.starts_with(kUncountedNotePrefix) &&
        std::ranges::count(before.profile.recording.notes, note) == 0) {
      return Failure("in {}, unlike {}, {}", after.path, before.path, note);
    }
  }
  return {};
}

Result<> check_pair(const Run& before, const Run& after, const Filter& filter) {
  for (const Run* side : {&before, &after}) {
    const Profile& profile = side->profile;
    const auto has_time = [&](const Sample& sample) { return !profile.value_of(sample).empty(); };
    const bool lacks_samples =
        side == &after ? profile.samples.empty() : std::ranges::none_of(profile.samples, has_time);
    if (profile.recording.shown < kFirstAddedMeasure && lacks_samples) {
      throw Error("--fail-above compares time, and {} has no samples{}", side->path,
                  profile.has_calls() ? "; --measure calls compares calls" : "");
    }
  }
  Result<> result = check_runs_are_whole(before, after, filter);
  if (result) result = check_same_code_is_counted(before, after);
  return result && !filter.by_option().empty() ? check_filter_finds_time(before, after, filter)
                                               : result;
}

}  // namespace

Result<> check_gate_can_pass(const std::vector<Run>& before, const std::vector<Run>& after,
                             const Filter& filter) {
  Result<> first_failure;
  for (size_t index = 0; index < std::max(before.size(), after.size()); ++index) {
    Result<> result =
        check_pair(before[index % before.size()], after[index % after.size()], filter);
    if (first_failure) first_failure = std::move(result);
  }
  return first_failure;
}

std::vector<std::string> uncounted_modules(const Profile& profile) {
  if (!profile.recording.measure().is_counted) return {};
  std::set<std::string> names;
  for (ModuleId module = 0; module < profile.modules.size(); ++module) {
    if (profile.modules[module].is_file()) names.insert(profile.module_name(module));
  }
  std::set<ModuleId> counted;
  for (const Sample& sample : profile.samples) {
    if (sample.stack == kEmptyStack || profile.weight_of(sample) == 0) continue;
    counted.insert(profile.locations[profile.stacks.leaf(sample.stack)].module);
  }
  for (const ModuleId module : counted) names.erase(profile.module_name(module));
  return {names.begin(), names.end()};
}

GateVerdict judge(const ProfileDiff& diff, const GateRule& rule) {
  const Change& whole = diff.whole();
  if (rule.is_beyond_noise && !diff.noise(whole)) {
    throw Error(
        "--beyond-noise cannot tell the noise of {} from one run a side; give several, as "
        "BEFORE... --vs AFTER...",
        measure_name(diff.after().profile().recording));
  }
  const auto breaks_rule = [&](const Change& change) {
    const auto allowed = static_cast<long double>(change.before.weight) * rule.percent;
    return static_cast<long double>(change.difference()) * 100 > allowed &&
           (!rule.is_beyond_noise || diff.exceeds_noise(change));
  };
  const auto matters = [&](const Change& change) {
    return change.after.weight > 0 &&
           change.after.weight >= whole.after.weight / 100 * kLeastPercentOfEach;
  };
  GateVerdict verdict;
  bool has_judged = false;
  for (const ProfileDiff::Function& function : diff.functions()) {
    const bool is_judged = rule.is_for_each && !function.is_gap && matters(function.self);
    has_judged |= is_judged;
    if (rule.is_for_each ? is_judged && breaks_rule(function.self)
                         : function.self.difference() > 0) {
      verdict.functions.push_back(&function);
    }
  }
  if (rule.is_for_each && !has_judged) {
    throw Error("--each has nothing to compare: no function has {}% of the total",
                kLeastPercentOfEach);
  }
  verdict.has_failed = rule.is_for_each ? !verdict.functions.empty() : breaks_rule(whole);
  std::ranges::stable_sort(
      verdict.functions, std::greater(),
      [](const ProfileDiff::Function* each) { return each->self.difference(); });
  return verdict;
}

}  // namespace sprof
