#include "report/change_format.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace sprof {

ChangeFormat::ChangeFormat(const ProfileDiff& diff)
    : diff_(diff),
      format_(diff.after().profile().recording,
              std::max(diff.whole().before.weight, diff.whole().after.weight)) {}

std::string ChangeFormat::difference(const Change& change) const {
  return (change.difference() > 0 ? "+" : "") + amount(change.difference());
}

std::string ChangeFormat::relative(const Change& change) const {
  if (change.before.weight == 0) return change.after.weight == 0 ? "" : "new";
  if (change.after.weight == 0) return "gone";
  return fmt::format("{:+.1f}%", 100 * static_cast<double>(change.difference()) /
                                     static_cast<double>(change.before.weight));
}

std::string ChangeFormat::verdict(const Change& change) const {
  if (change.before.empty() && change.after.empty()) return "";
  if (!diff_.exceeds_noise(change)) return diff_.noise(change).value_or(0) > 0 ? "noise" : "";
  const bool is_time = diff_.after().profile().recording.measures_time();
  if (change.difference() > 0) return is_time ? "slower" : "more";
  return is_time ? "faster" : "less";
}

std::string ChangeFormat::whole() const {
  if (!diff_.compares_time()) return "Time is not compared: that needs samples in both profiles";
  const Change& change = diff_.whole();
  std::string text =
      fmt::format("{} went from {} to {}: {}", measure_name(diff_.after().profile().recording),
                  amount(change.before.weight), amount(change.after.weight), difference(change));
  if (change.before.weight > 0) text += fmt::format(" ({})", relative(change));
  const std::optional<int64_t> noise = diff_.noise(change);
  if (diff_.has_several_runs()) {
    text += fmt::format(" in the means of {} and {} runs", diff_.runs_before(), diff_.runs_after());
  }
  if (!noise) return text + "; with no sample counts, noise cannot be told from change";
  if (*noise == 0 && !diff_.after().profile().recording.measures_time()) return text;
  return text + fmt::format(", {} the {}noise of {}",
                            diff_.exceeds_noise(change) ? "beyond" : "within",
                            diff_.has_several_runs() ? "" : "sampling ", amount(*noise));
}

}  // namespace sprof
