#include "profile/compare/gate.hpp"

#include <fmt/core.h>

#include "profile/filter/filter_advice.hpp"
#include "profile/filter/selection.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

// With fewer samples before, chance alone could leave none after.
constexpr uint64_t kSamplesThatCannotVanish = 10;
constexpr double kMostGrowthOfUnseenShare = 0.25;

// The share of the time that the filter cannot judge, for want of a sample or of its callers.
double unseen_share(const Profile& profile, const Filter& filter) {
  const Totals totals = totals_of(profile);
  const int64_t cut = filter.focus.empty() ? 0 : totals.in_cut_stacks;
  return WeightFormat(profile.recording, totals.weight()).fraction(totals.unsampled + cut);
}

bool is_from_gmon(const Profile& profile) {
  return !profile.has_stacks() && !profile.recording.was_sampled();
}

Result<> check_time_is_whole(GateSide before, GateSide after, const Filter& filter) {
  for (const GateSide& side : {after, before}) {
    const Recording& recording = side.profile.recording;
    if (recording.is_incomplete()) return Failure("{} is incomplete", side.path);
    if (recording.is_checkpoint) {
      return Failure("{} is a checkpoint of a recording that had not finished", side.path);
    }
  }
  if (totals_of(after.profile).weight() == 0) return Failure("{} has no time", after.path);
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

Result<> check_filter_finds_time(GateSide before, GateSide after, const Filter& filter) {
  const auto vanished = [&](const Filter& part) {
    return Failure("no time in {} matches {}; {}", after.path, part.description(),
                   why_nothing_matches(after.profile, part));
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

}  // namespace

Result<> check_gate_can_pass(GateSide before, GateSide after, const Filter& filter) {
  Result<> whole = check_time_is_whole(before, after, filter);
  if (!whole || filter.by_option().empty()) return whole;
  return check_filter_finds_time(before, after, filter);
}

}  // namespace sprof
