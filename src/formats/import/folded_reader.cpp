#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "formats/folded.hpp"
#include "formats/import/folded_lines.hpp"
#include "profile/limits.hpp"

namespace sprof {
namespace {

// What can be known only from all the lines.
struct FoldedSurvey {
  size_t lines = 0;
  size_t with_two_numbers = 0;
  std::unordered_set<std::string_view> roots;

  explicit FoldedSurvey(std::string_view text) {
    for_each_folded_line(text, [&](const FoldedLine& line) {
      if (line.stack.starts_with('#')) return;
      const std::optional<FoldedLine> shorter = line.without_last_number();
      ++lines;
      with_two_numbers += shorter ? 1 : 0;
      roots.insert(root_of(line));
      check_table_size(roots.size(), "functions");
    });
  }

  static std::string_view root_of(const FoldedLine& line) {
    return line.stack.substr(0, line.stack.find(';'));
  }
  bool has_two_weights() const { return lines > 0 && with_two_numbers == lines; }
  bool is_commented_out(const FoldedLine& line) const {
    return line.stack.starts_with('#') && roots.contains(root_of(line).substr(1));
  }
};

class FoldedReader {
 public:
  explicit FoldedReader(double rate) : rate_(rate) { profile_.threads.emplace_back(); }

  void add(const FoldedLine& line) {
    const long double time = line.weight * (rate_ > 0 ? 1e9L / rate_ : 1000);
    if (time > kMaxSum || line.weight > kMaxSum) {
      throw Error("the weight on line {} is too large", line.number);
    }
    const StackId stack = stack_of(line.stack);
    const auto count = static_cast<uint64_t>(rate_ > 0 ? std::llround(line.weight) : 0);
    profile_.samples.push_back(
        {.stack = stack, .values = {count, nanoseconds(std::llround(time))}});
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
    return stack != kEmptyStack ? stack : push(stack, name_of(Marker::Unknown));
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

bool has_two_folded_weights(std::string_view text) try {
  return FoldedSurvey(text).has_two_weights();
} catch (const Error&) {
  return false;
}

Profile read_folded(std::string_view text, double rate, std::string_view column) {
  const FoldedSurvey survey(text);
  const bool reads_two = column == "before" || column == "after";
  if (survey.has_two_weights() && !reads_two && column != "single") {
    throw Error(
        "every line ends in two numbers, as in a comparison; show that with 'sprof diff FILE', or "
        "one side with --sample-type before or after; if the first number is part of a name, give "
        "--sample-type single");
  }
  FoldedReader reader(rate);
  size_t doubtful_line = 0;
  for_each_folded_line(text, [&](const FoldedLine& line) {
    if (survey.is_commented_out(line)) return;
    if (line.stack.starts_with('#') && doubtful_line == 0) doubtful_line = line.number;
    if (!reads_two) return reader.add(line);
    std::optional<FoldedLine> side = line.without_last_number();
    if (!side) throw Error("line {} has one weight, so it has no '{}'", line.number, column);
    if (column == "after") side->weight = line.weight;
    reader.add(*side);
  });

  Profile profile = reader.take();
  std::vector<std::string>& notes = profile.recording.notes;
  if (doubtful_line != 0) {
    notes.push_back(
        fmt::format("line {} is read as a stack; if it is a comment, put a space after its '#'",
                    doubtful_line));
  }
  if (column.empty() && survey.with_two_numbers > survey.lines / 2) {
    notes.push_back(fmt::format(
        "{} of the {} stacks end in a number before their weight, which is read as part of a name",
        survey.with_two_numbers, survey.lines));
  }
  return profile;
}

}  // namespace sprof
