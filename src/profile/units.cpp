#include "profile/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace sprof {

WeightFormat::WeightFormat(const Recording& recording, int64_t total) : total_(total) {
  const auto choose = [&](double divisor, int decimals, const char* suffix) {
    std::tie(divisor_, decimals_, suffix_) = std::tuple(divisor, decimals, suffix);
  };
  if (recording.measures_time()) {
    choose(1e9, total < 100'000'000'000 ? 3 : 1, "s");
    if (total > 0 && total < 100'000'000) choose(1e6, total < 10'000'000 ? 3 : 1, "ms");
  } else if (recording.measure().unit_kind() == Unit::Bytes) {
    choose(1, 0, "B");
    if (total >= 100 << 10) choose(1 << 10, 1, "KiB");
    if (total >= 100 << 20) choose(1 << 20, 1, "MiB");
  }
}

std::string WeightFormat::amount(int64_t weight) const {
  return fmt::format("{:.{}f}{}", static_cast<double>(weight) / divisor_, decimals_, suffix_);
}

double WeightFormat::fraction(int64_t weight) const {
  return total_ > 0 ? static_cast<double>(weight) / static_cast<double>(total_) : 0;
}

std::string WeightFormat::share(int64_t weight) const {
  return format_percent(fraction(weight));
}

std::string WeightFormat::error_remark(const Cost& cost) const {
  if (cost.variance <= 0) return "";
  return fmt::format(" (an estimate, with a standard error of {})", amount(standard_error(cost)));
}

std::string measure_name(const Recording& recording) {
  if (recording.shown == kCpuTime) return "CPU time";
  if (recording.shown == recording.find_blocks()) return "instructions";
  if (recording.measure().is_counted && recording.measures_time()) return "time in timed calls";
  return recording.shows_wall_time() ? "wall time" : recording.measure().name;
}

std::string why_measure_is_missing(const Recording& recording, std::string_view name) {
  std::string text = fmt::format("it has no sample type '{}'; it has:", name);
  for (const Measure& measure : recording.measures) {
    if (measure.is_recorded && text.size() < 300) text += fmt::format(" {:.40}", measure.name);
  }
  if (name == block_measure().name) return text + "; record with --blocks";
  if (name == "wall") return text + "; record with --wall";
  if (name.ends_with("_space") || name.ends_with("_objects")) return text + "; record with --heap";
  const bool is_like_event =
      name.find('-') != name.npos || name == "cycles" || name == "instructions";
  return is_like_event ? fmt::format("{}; record with -e {}", text, name) : text;
}

std::string format_duration(double seconds) {
  const char* unit = "s";
  for (const char* smaller : {"ms", "us", "ns"}) {
    if (seconds >= 0.9995 || seconds == 0) break;
    seconds *= 1000;
    unit = smaller;
  }
  const int decimals = seconds >= 99.95 || seconds == 0 ? 0 : seconds >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f}{}", seconds, decimals, unit);
}

std::string format_percent(double fraction) {
  return fmt::format("{:.1f}%",
                     fraction < 1 - 1e-9 ? std::min(fraction * 100, 99.9) : fraction * 100);
}

std::string format_count(uint64_t count, const char* noun) {
  std::string digits = std::to_string(count);
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return fmt::format("{} {}{}", digits, noun, count == 1 ? "" : "s");
}

}  // namespace sprof
