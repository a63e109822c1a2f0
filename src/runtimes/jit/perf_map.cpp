#include "runtimes/jit/perf_map.hpp"

#include <algorithm>
#include <charconv>

#include "base/unicode.hpp"

namespace sprof {
namespace {

constexpr std::string_view kMapBlanks = " \t\r";

void skip_map_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kMapBlanks), text.size()));
}

std::optional<uint64_t> take_map_number(std::string_view& text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, 16);
  text = {end, text.end()};
  if (error != std::errc() || text.find_first_of(kMapBlanks) != 0) return std::nullopt;
  skip_map_blanks(text);
  return number;
}

}  // namespace

void PerfMapParser::feed(std::string_view bytes, WriteTime time,
                         std::optional<Instant> last_write) {
  constexpr size_t kLongestLine = 2 * CodeLog::kLongestName;
  while (!bytes.empty() && !log_.broken_off_at()) {
    const size_t end = bytes.find('\n');
    line_ += bytes.substr(0, std::min(end, kLongestLine - line_.size()));
    bytes.remove_prefix(end == std::string_view::npos ? bytes.size() : end + 1);
    time_ = bytes.empty() && last_write ? WriteTime{*last_write, *last_write} : time;
    if (end != std::string_view::npos) end_line();
  }
}

void PerfMapParser::end_line() {
  std::string_view rest = without_byte_order_mark(line_);
  rest = rest.substr(0, rest.find_last_not_of(kMapBlanks) + 1);
  skip_map_blanks(rest);
  if (!rest.empty()) {
    const std::optional<uint64_t> start = take_map_number(rest);
    const std::optional<uint64_t> size = take_map_number(rest);
    if (start && size) {
      log_.add(
          {{RuntimeAddress(*start), RuntimeAddress(*start + *size)}, time_, log_.intern(rest)});
    } else {
      log_.skip_entry();
    }
  }
  line_.clear();
}

}  // namespace sprof
