#include "formats/import/folded_lines.hpp"

#include <algorithm>
#include <charconv>
#include <string>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"

namespace sprof {
namespace {

constexpr std::string_view kBlanks = " \t";

// Digits with an optional fraction.
std::optional<long double> folded_weight(std::string_view text) {
  uint64_t whole = 0;
  const auto [point, error] = std::from_chars(text.begin(), text.end(), whole);
  if (error != std::errc()) return std::nullopt;
  if (point == text.end()) return static_cast<long double>(whole);
  double value = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  if (parsed.ec != std::errc() || parsed.ptr != text.end()) return std::nullopt;
  return value;
}

std::optional<FoldedLine> split_off_weight(std::string_view line, size_t number) {
  const size_t blank = line.find_last_of(kBlanks);
  if (blank == std::string_view::npos) return std::nullopt;
  const std::optional<long double> weight = folded_weight(line.substr(blank + 1));
  if (!weight) return std::nullopt;
  return FoldedLine{number, trimmed(line.substr(0, blank)), *weight};
}

// Names hold '#' too, as in "#<Class:Parser>" and "{lambda#2}", but not as a word of its own.
bool starts_comment(std::string_view text) {
  const size_t after = text.starts_with("//") ? 2 : text.find_first_not_of('#');
  return after != 0 &&
         (after >= text.size() || kBlanks.find(text[after]) != std::string_view::npos);
}

std::string_view without_trailing_comment(std::string_view line) {
  for (size_t at = line.find(" # "); at != std::string_view::npos; at = line.find(" # ", at + 1)) {
    const std::string_view before = trimmed(line.substr(0, at));
    if (split_off_weight(before, 0)) return before;
  }
  return line;
}

}  // namespace

std::optional<FoldedLine> FoldedLine::without_last_number() const {
  return split_off_weight(stack, number);
}

void for_each_folded_line(std::string_view text,
                          const std::function<void(const FoldedLine&)>& take) {
  text = without_byte_order_mark(text);
  for (size_t number = 1; !text.empty(); ++number) {
    const auto end = std::find_if(text.begin(), text.end(),
                                  [](char byte) { return byte == '\n' || byte == '\r'; });
    const std::string_view line = trimmed({text.begin(), end});
    text = {end, text.end()};
    text.remove_prefix(std::min<size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
    if (line.empty() || starts_comment(line)) continue;

    const std::optional<FoldedLine> stack =
        split_off_weight(without_trailing_comment(line), number);
    const bool has_frames = line.find(';') != std::string_view::npos || line.starts_with("#<");
    if (line.starts_with('#') && !(stack && has_frames)) continue;
    if (stack) {
      take(*stack);
    } else if (folded_weight(line)) {
      throw Error("line {} has a weight but no stack", number);
    } else {
      throw Error("line {} is not 'FRAME;FRAME WEIGHT', with a weight of zero or more: {}", number,
                  line.size() > 60 ? "..." + std::string(line.substr(line.size() - 60))
                                   : std::string(line));
    }
  }
}

}  // namespace sprof
