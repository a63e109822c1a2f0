#include <algorithm>
#include <charconv>
#include <cmath>
#include <unordered_map>

#include "formats/folded.hpp"
#include "profile/limits.hpp"

namespace sprof {
namespace {

constexpr std::string_view kBlanks = " \t";

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// Digits with an optional fraction. Extended precision holds every 64-bit integer.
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

class FoldedReader {
 public:
  explicit FoldedReader(double rate) : rate_(rate) { profile_.threads.emplace_back(); }

  void read_line(std::string_view line, size_t number) {
    const size_t blank = line.find_last_of(kBlanks);
    const std::optional<long double> weight = folded_weight(line.substr(blank + 1));
    if (!weight && line.starts_with('#')) return;
    if (!weight) {
      throw Error("line {} is not 'FRAME;FRAME WEIGHT', with a weight of zero or more: {}", number,
                  line.size() > 60 ? "..." + std::string(line.substr(line.size() - 60))
                                   : std::string(line));
    }
    if (blank == std::string_view::npos) throw Error("line {} has a weight but no stack", number);
    const long double time = *weight * (rate_ > 0 ? 1e9L / rate_ : 1000);
    if (time > kMaxSum || *weight > kMaxSum) {
      throw Error("the weight on line {} is too large", number);
    }

    const StackId stack = stack_of(without_blanks(line.substr(0, blank)));
    const auto count = static_cast<uint64_t>(rate_ > 0 ? std::llround(*weight) : 0);
    profile_.samples.push_back(
        {.stack = stack, .count = count, .cpu = nanoseconds(std::llround(time))});
    check_table_size(profile_.samples.size(), "stacks");
  }

  Profile take() {
    if (profile_.samples.empty()) throw Error("it holds no stacks");
    profile_.recording.frequency = static_cast<unsigned>(std::lround(rate_));
    if (rate_ == 0) {
      profile_.recording.notes.emplace_back(
          "folded weights are read as microseconds; if they count samples, give --rate HZ");
    }
    check_sums_fit(profile_);
    return std::move(profile_);
  }

 private:
  StackId stack_of(std::string_view frames) {
    StackId stack = kEmptyStack;
    for (size_t start = 0; start <= frames.size();) {
      const size_t end = std::min(frames.find(';', start), frames.size());
      if (end > start) stack = push(stack, frames.substr(start, end - start));
      start = end + 1;
    }
    return stack != kEmptyStack ? stack : push(stack, kUnknownMarker);
  }

  StackId push(StackId caller, std::string_view name) {
    const auto [entry, is_new] = locations_.try_emplace(name);
    if (is_new) {
      entry->second = profile_.add_marker(std::string(name));
      check_table_size(locations_.size(), "functions");
    }
    check_frame_count(profile_.stacks.size());
    return profile_.stacks.push(caller, entry->second);
  }

  double rate_;
  Profile profile_;
  std::unordered_map<std::string_view, LocationId> locations_;
};

}  // namespace

Profile read_folded(std::string_view text, double rate) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  FoldedReader reader(rate);
  for (size_t number = 1; !text.empty(); ++number) {
    const auto end = std::find_if(text.begin(), text.end(),
                                  [](char byte) { return byte == '\n' || byte == '\r'; });
    const std::string_view line = without_blanks({text.begin(), end});
    text = {end, text.end()};
    text.remove_prefix(std::min<size_t>(text.starts_with("\r\n") ? 2 : 1, text.size()));
    if (!line.empty()) reader.read_line(line, number);
  }
  return reader.take();
}

}  // namespace sprof
