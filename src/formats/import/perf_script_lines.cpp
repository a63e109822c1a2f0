#include "formats/import/perf_script_lines.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "base/text.hpp"

namespace sprof::perf_script {
namespace {

constexpr std::string_view kSpaces = " \t";
constexpr std::string_view kInlined = " (inlined)";

// An id, a period and an address can all be spelt "1247". perf pads them to different widths.
constexpr size_t kPeriodColumns = 10;
constexpr size_t kAddressColumns = 17;

struct Word {
  std::string_view text;
  size_t start = 0;
  size_t columns = 0;  // With the spaces before it.

  size_t end() const { return start + text.size(); }
};

std::vector<Word> words_of(std::string_view line) {
  std::vector<Word> words;
  for (size_t end = 0, start = 0; (start = line.find_first_not_of(' ', end)) != line.npos;) {
    const size_t next_end = std::min(line.find(' ', start), line.size());
    words.push_back({line.substr(start, next_end - start), start, next_end - end});
    end = next_end;
  }
  return words;
}

bool remove_ending(std::string_view& text, std::string_view ending) {
  if (!text.ends_with(ending)) return false;
  text.remove_suffix(ending.size());
  return true;
}

std::string_view without_offset(std::string_view text) {
  const size_t plus = text.rfind("+0x");
  const bool has_offset = plus != text.npos && number_in<uint64_t>(text.substr(plus + 3), 16);
  return has_offset ? text.substr(0, plus) : text;
}

// "12.345678:", or with --ns "12.345678901:". A time beyond 64 bits gives the largest.
std::optional<std::chrono::nanoseconds> time_in(std::string_view word) {
  constexpr uint64_t kLatestSecond = INT64_MAX / 1'000'000'000 - 1;
  const size_t point = word.find('.');
  if (point == word.npos || !remove_ending(word, ":")) return std::nullopt;
  const size_t digits = word.size() - point - 1;
  const auto seconds = number_in<uint64_t>(word.substr(0, point));
  const auto fraction = number_in<uint32_t>(word.substr(point + 1));
  if (!seconds || !fraction || (digits != 6 && digits != 9)) return std::nullopt;
  return std::chrono::seconds(std::min(*seconds, kLatestSecond)) +
         std::chrono::nanoseconds(*fraction * (digits == 6 ? 1000 : 1));
}

bool is_address(const Word& word) {
  return word.columns >= kAddressColumns && number_in<uint64_t>(word.text, 16);
}

bool is_cpu(std::string_view word) {
  return word.starts_with('[') && remove_ending(word, "]") && number_in<int>(word.substr(1));
}

bool is_ids(std::string_view word) {
  const size_t slash = word.find('/');
  return number_in<int>(word.substr(0, slash)) &&
         (slash == word.npos || number_in<int>(word.substr(slash + 1)));
}

bool ends_with_colon(const Word& word) {
  return word.text.size() > 1 && word.text.ends_with(':');
}

bool has_only(const Word& word, std::string_view characters) {
  return word.text.find_first_not_of(characters) == std::string_view::npos;
}

// The words up to the time. A name may hold spaces and digits, so they are read from the right.
void parse_thread(std::string_view line, std::span<const Word> words, SampleLine& sample) {
  const auto drop_last = [&](size_t count = 1) { words = words.first(words.size() - count); };
  const auto second_last = [&]() -> const Word& { return words[words.size() - 2]; };
  if (words.size() >= 2 && words.back().text.find(':') == 2 &&
      has_only(second_last(), "0123456789-")) {
    drop_last(2);  // The date and the time of day.
  }
  if (words.size() >= 2 && has_only(words.back(), "KUHGgMESp") &&
      (is_cpu(second_last().text) || is_ids(second_last().text))) {
    drop_last();  // The processor's mode.
  }
  if (!words.empty() && is_cpu(words.back().text)) drop_last();
  if (!words.empty() && is_ids(words.back().text)) {
    const std::string_view ids = words.back().text;
    const size_t slash = ids.find('/');
    if (slash != ids.npos) sample.pid = number_in<int>(ids.substr(0, slash)).value_or(0);
    sample.tid = number_in<int>(ids.substr(slash + 1)).value_or(0);
    drop_last();
  }
  if (!words.empty()) sample.thread_name = trimmed(line.substr(0, words.back().end()));
}

// Where the period or the event starts in a line that has no time.
size_t end_of_thread(std::span<const Word> words) {
  for (size_t index = 0; index < words.size(); ++index) {
    const Word& word = words[index];
    if (word.columns >= kPeriodColumns && number_in<uint64_t>(word.text)) return index;
    // A thread's name can hold a colon too, as "postgres: writer" does.
    const bool follows_ids =
        index > 0 && (is_ids(words[index - 1].text) || is_cpu(words[index - 1].text));
    if (ends_with_colon(word) && (follows_ids || index + 1 == words.size())) return index;
  }
  return words.size();
}

// Symbols and paths can both hold parentheses.
size_t start_of_module(std::string_view text) {
  for (size_t open = text.rfind(" ("); open != text.npos;
       open = open == 0 ? text.npos : text.rfind(" (", open - 1)) {
    const std::string_view inside = text.substr(open + 2);
    if (inside.starts_with('/') || inside.starts_with('[')) return open;
  }
  const size_t open = text.rfind(" (");
  if (open == text.npos) return open;
  const std::string_view symbol = text.substr(0, open);
  return without_offset(symbol) != symbol || symbol.ends_with("[unknown]") ? open : text.npos;
}

}  // namespace

bool is_comment(std::string_view line) {
  // A thread can have a name such as "# 2".
  return line == "#" || (line.starts_with("# ") && !parse_sample_line(line).time);
}

bool is_padded_chain_line(std::string_view line) {
  return line.starts_with('\t') && parse_frame_line(line) &&
         line.find(' ', line.find_first_not_of(kSpaces)) >= kAddressColumns;
}

size_t length_of_line(std::string_view text) {
  const auto is_ending = [](char byte) { return byte == '\n' || byte == '\r'; };
  return static_cast<size_t>(std::ranges::find_if(text, is_ending) - text.begin());
}

SampleLine parse_sample_line(std::string_view line) {
  SampleLine sample;
  const std::vector<Word> all = words_of(line);
  std::span<const Word> words(all);
  // With -F +addr, the address of the data comes before that of the code.
  const auto address = std::find_if(words.rbegin(), words.rend(), is_address);
  if (address != words.rend()) {
    sample.frame = parse_frame_line(line.substr(address->start));
    words = words.first(static_cast<size_t>(words.rend() - address) - 1);
  }

  const auto time =
      std::ranges::find_if(words, [](const Word& word) { return time_in(word.text).has_value(); });
  if (time != words.end()) sample.time = time_in(time->text);
  const size_t thread_words =
      sample.time ? static_cast<size_t>(time - words.begin()) : end_of_thread(words);
  parse_thread(line, words.first(thread_words), sample);
  words = words.subspan(thread_words + (sample.time ? 1 : 0));

  if (!words.empty()) sample.period = number_in<uint64_t>(words.front().text);
  if (sample.period) words = words.subspan(1);
  if (!words.empty() && ends_with_colon(words.front()) &&
      !words.front().text.starts_with("PERF_RECORD_")) {
    sample.event = words.front().text.substr(0, words.front().text.size() - 1);
    words = words.subspan(1);
  }
  if (!words.empty()) sample.details = line.substr(words.front().start);
  return sample;
}

std::optional<FrameLine> parse_frame_line(std::string_view line) {
  line = trimmed(line);
  const size_t space = std::min(line.find(' '), line.size());
  const auto address = number_in<uint64_t>(line.substr(0, space), 16);
  if (!address) return std::nullopt;
  FrameLine frame{.address = *address};
  std::string_view rest = line.substr(space);
  frame.is_inlined = remove_ending(rest, kInlined);
  if (const size_t open = start_of_module(rest); open != rest.npos) {
    const std::string_view inside = rest.substr(open + 2);
    frame.module = without_offset(inside.substr(0, inside.rfind(')')));
    remove_ending(frame.module, " (deleted)");
    rest = rest.substr(0, open);
  }
  frame.symbol = without_offset(trimmed(rest));
  if (frame.symbol == "[unknown]") frame.symbol = {};
  if (frame.module == "[unknown]") frame.module = {};
  return frame;
}

PositionLine parse_position_line(std::string_view line) {
  line = trimmed(line);
  PositionLine position{.is_inlined = remove_ending(line, kInlined)};
  line = line.substr(0, line.find(" (discriminator "));
  const size_t colon = line.rfind(':');
  if (colon == line.npos || line.starts_with("??")) return position;
  position.line = number_in<uint32_t>(line.substr(colon + 1)).value_or(0);
  if (position.line != 0) position.file = line.substr(0, colon);
  return position;
}

uint64_t lost_samples_in(std::string_view details) {
  constexpr std::string_view kLost = "PERF_RECORD_LOST lost ";
  if (!details.starts_with(kLost)) return 0;
  return number_in<uint32_t>(trimmed(details.substr(kLost.size()))).value_or(0);
}

}  // namespace sprof::perf_script
