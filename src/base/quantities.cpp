#include "base/quantities.hpp"

#include <charconv>
#include <cmath>
#include <map>

namespace sprof {
namespace {

using Multipliers = std::map<std::string_view, double>;

std::optional<int64_t> number_with_unit(std::string_view text, const Multipliers& units) {
  constexpr double kLargest = 1e18;  // The sum of two still fits.
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto unit = units.find({end, text.end()});
  if (error != std::errc() || unit == units.end()) return std::nullopt;
  const double amount = number * unit->second;
  if (!(amount >= 0 && amount <= kLargest)) return std::nullopt;
  return std::llround(amount);
}

}  // namespace

Result<std::chrono::nanoseconds> parse_duration(std::string_view text) {
  const auto count = number_with_unit(
      text, {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"µs", 1e3}, {"ns", 1}});
  if (count) return std::chrono::nanoseconds(*count);
  return Failure(
      "'{}' is not a duration: give seconds, or a number with ns, us, ms or s, such as 20ms", text);
}

Result<uint64_t> parse_bytes(std::string_view text) {
  const auto count = number_with_unit(
      text, {{"", 1}, {"k", 1 << 10}, {"K", 1 << 10}, {"M", 1 << 20}, {"G", 1 << 30}});
  if (count) return static_cast<uint64_t>(*count);
  return Failure("'{}' is not a size: give bytes, or a number with k, M or G, such as 512k", text);
}

}  // namespace sprof
