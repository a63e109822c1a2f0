#include "cmd/view_options.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "cmd/output_format.hpp"
#include "formats/profile_files.hpp"
#include "profile/filter/filter_advice.hpp"
#include "profile/filter/selection.hpp"

namespace sprof {
namespace {

bool is_same_file(const std::string& first, const std::string& second) {
  std::error_code error;
  return std::filesystem::is_regular_file(first, error) &&
         std::filesystem::equivalent(first, second, error);
}

}  // namespace

void ViewOptions::declare(std::vector<Option>& options, std::vector<std::string> formats) {
  formats_ = std::move(formats);
  options.insert(
      options.end(),
      {{"--format", "FORMAT", &format_,
        fmt::format("{} (default: by the suffix of -o, else text)", fmt::join(formats_, ", ")),
        formats_},
       {"-o,--output", "FILE", &output_, "Write to FILE instead of standard output"},
       {"-b,--brief", "", &brief_, "Leave out the legends"},
       {"--focus", "GLOB", &filter_.focus, "Keep only stacks through a matching function"},
       {"--ignore", "GLOB", &filter_.ignore, "Drop stacks through a matching function"},
       {"--module", "GLOB", &filter_.modules, "Keep only time spent in a matching module"},
       {"--thread", "GLOB|TID", &filter_.threads, "Keep only matching threads"},
       {"--process", "GLOB|PID", &filter_.processes, "Keep only matching processes"},
       {"--label", "KEY=GLOB", &filter_.labels, "Keep only samples with a matching label"},
       {"--state",
        "STATE",
        &filter_.state,
        "Keep one kind of time; running is user, kernel and runnable (waiting for a CPU)",
        {"running", "waiting", "user", "kernel", "runnable"}},
       {"-n,--top", "N", &top_,
        "Show only the first N; 0 for all (default: all, but a screenful on a terminal)"},
       {"--sort",
        "KEY",
        &sort_,
        "Order by self, total, calls or name",
        {"self", "total", "calls", "name"}},
       {"--inline", "", &with_inlines_,
        "Show inlined calls as frames (default, unless calls were counted)"},
       {"--no-inline", "", &without_inlines_, "Credit inlined code to the function that holds it"},
       {"--full-names", "", &full_names_, "Show template arguments and parameters"},
       {"--short-names", "", &short_names_, "Show them only to tell functions apart (default)"},
       {"--sample-type", "TYPE", &sample_type_,
        "Which measure of a pprof file to show; cpu or wall for a --wall profile"},
       {"--rate", "HZ", &rate_, "Folded weights are samples at this rate, not microseconds"},
       {"--debuginfod", "", &debuginfod_, "Fetch missing names and lines from $DEBUGINFOD_URLS"}});
}

void ViewOptions::validate(const std::vector<std::string>& inputs) {
  if (output_ == "-") output_.clear();
  if (format_.empty()) format_ = format_of_output(output_, formats_);

  if (top_ < 0 && top_ != kUnset) throw UsageError("--top takes a count, or 0 for all");
  if (rate_ && !(*rate_ >= 0.001 && *rate_ <= 1e9)) {
    throw UsageError("--rate takes samples a second, such as 99");
  }
  if (with_inlines_ && without_inlines_) throw UsageError("give --inline or --no-inline, not both");
  if (full_names_ && short_names_) throw UsageError("give --full-names or --short-names, not both");
  for (const std::string& label : filter_.labels) {
    if (label.find('=') == std::string::npos) {
      throw UsageError("--label takes KEY=GLOB, such as rank=0, not '{}'", label);
    }
  }
  if ((format_ == "pprof" || format_ == "gmon") && output_.empty() && isatty(STDOUT_FILENO) != 0) {
    throw UsageError("--format {} is binary; write it to a file with -o", format_);
  }
  for (const std::string& input : inputs) {
    if (is_same_file(output_, input) || is_same_file(output_, companion_path(input))) {
      throw UsageError("-o {} would replace an input; choose another name", output_);
    }
  }
}

GraphOptions ViewOptions::graph_options() const {
  return {with_inlines_ ? std::optional(true) : std::nullopt, full_names_};
}

TextStyle ViewOptions::style() const {
  return output_.empty() && format_ == "text" ? text_style_for(STDOUT_FILENO) : TextStyle();
}

Ranking ViewOptions::ranking(size_t terminal_rows) const {
  Ranking ranking{.top = style().width != 0 ? terminal_rows : 0, .modules = filter_.modules};
  if (top_ != kUnset) ranking.top = static_cast<size_t>(top_);
  if (sort_ == "self") ranking.sort = SortKey::Self;
  if (sort_ == "total") ranking.sort = SortKey::Total;
  if (sort_ == "calls") ranking.sort = SortKey::Calls;
  if (sort_ == "name") ranking.sort = SortKey::Name;
  return ranking;
}

void ViewOptions::prepare(const std::vector<Profile*>& profiles) const {
  std::vector<Selection> selections;
  if (const std::string description = filter_.description(); !description.empty()) {
    for (const Profile* profile : profiles) {
      if (const auto reason = why_state_is_unknown(*profile, filter_.state)) {
        throw Error("cannot apply --state {}: {}", filter_.state, *reason);
      }
      selections.emplace_back(*profile, filter_);
    }
    if (std::ranges::none_of(selections, &Selection::keeps_anything)) {
      throw Error("nothing in {} profile matches {}; {}", profiles.size() == 1 ? "the" : "either",
                  description, why_nothing_matches(*profiles.back(), filter_));
    }
  }
  for (size_t index = 0; index < profiles.size(); ++index) {
    if (!selections.empty()) apply_filter(*profiles[index], selections[index]);
    if (without_inlines_) drop_inline_frames(*profiles[index]);
  }
}

void ViewOptions::write(std::string_view bytes) const {
  if (!output_.empty()) return write_output(output_, bytes);
  if (!write_all(STDOUT_FILENO, bytes)) {
    throw Error("cannot write to standard output: {}", errno_text(errno));
  }
}

}  // namespace sprof
