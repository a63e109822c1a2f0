#include "cmd/view_flags.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/tell_user.hpp"
#include "formats/profile_files.hpp"
#include "profile/activity/lock_waits.hpp"
#include "profile/filter/filter_advice.hpp"
#include "profile/filter/selection.hpp"
#include "profile/kernel_frames.hpp"
#include "profile/python_frames.hpp"

namespace sprof {
namespace {

bool is_same_file(const std::string& first, const std::string& second) {
  std::error_code error;
  return std::filesystem::is_regular_file(first, error) &&
         std::filesystem::equivalent(first, second, error);
}

}  // namespace

void ViewFlags::declare(CLI::App& parser, std::vector<OutputFormat> formats) {
  parser_ = &parser;
  formats_ = std::move(formats);
  const std::vector<std::string> names = names_of(formats_);
  begin_group(parser, "Output");
  add_choice(parser, "--format", format_name_, names,
             fmt::format("{} (default: by the suffix of -o, else text)", fmt::join(names, ", ")))
      ->type_name("FORMAT");
  parser.add_option("-o,--output", output_, "Write to FILE instead of standard output")
      ->type_name("FILE");
  parser.add_flag("-b,--brief", brief_, "Leave out the legends");
  add_number(parser, "-n,--top", top_,
             "Show only the first N; 0 for all (default: all, but a screenful on a terminal)")
      ->type_name("N");
  add_choice(parser, "--sort", sort_, {"self", "total", "calls", "name"},
             "Order by self, total, calls or name");

  begin_group(parser, "Filters");
  add_repeatable(parser, "--focus", filter_.focus, "Keep only stacks through a matching function")
      ->type_name("GLOB");
  add_repeatable(parser, "--ignore", filter_.ignore, "Drop stacks through a matching function")
      ->type_name("GLOB");
  add_repeatable(parser, "--module", filter_.modules, "Keep only time spent in a matching module")
      ->type_name("GLOB");
  add_repeatable(parser, "--thread", filter_.threads, "Keep only matching threads")
      ->type_name("GLOB|TID");
  add_repeatable(parser, "--process", filter_.processes, "Keep only matching processes")
      ->type_name("GLOB|PID");
  add_repeatable(parser, "--label", filter_.labels, "Keep only samples with a matching label")
      ->type_name("KEY=GLOB");
  add_choice(parser, "--state", filter_.state, {"running", "waiting", "user", "kernel", "runnable"},
             "Keep one kind of time; running is user, kernel and runnable (waiting for a CPU)");
  add_duration(parser, "--from", filter_.from,
               "Keep only what came after this, such as 1.5 or 200ms from the start");
  add_duration(parser, "--to", filter_.to, "Keep only what came before this");
  add_repeatable(parser, "--during", filter_.during,
                 "Keep only samples taken inside timed calls of a matching function")
      ->type_name("GLOB");
  add_duration(parser, "--slower-than", filter_.slower_than,
               "With --during or --slowest: only calls at least this long");

  begin_group(parser, "Frames and names");
  add_repeatable(parser, "--hide", frames_.hide,
                 "Take matching frames out of stacks; their time goes to their callers")
      ->type_name("GLOB[@MODULE]");
  add_repeatable(parser, "--show", frames_.show, "Keep only matching frames in stacks")
      ->type_name("GLOB[@MODULE]");
  parser.add_flag("--kernel", with_kernel_frames_,
                  "Show the kernel's frames, where they were recorded");
  parser.add_flag("--inline", with_inlines_,
                  "Show inlined calls as frames (default, unless calls were counted)");
  parser.add_flag("--no-inline", without_inlines_,
                  "Credit inlined code to the function that holds it");
  parser.add_flag("--no-python", no_python_, "Show the interpreter's native frames, not Python's");
  parser.add_flag("--full-names", full_names_, "Show template arguments and parameters");
  parser.add_flag("--short-names", short_names_,
                  "Show them only to tell functions apart (default)");

  begin_group(parser, "Input");
  parser
      .add_option("--sample-type", sample_type_,
                  "What to measure: cpu, wall, alloc_space, inuse_space, an event's name and so on")
      ->type_name("TYPE");
  add_number(parser, "--rate", rate_, "Folded weights are samples at this rate, not microseconds")
      ->type_name("HZ");
  parser.add_flag("--debuginfod", debuginfod_,
                  "Fetch missing names and lines from $DEBUGINFOD_URLS");
}

void ViewFlags::validate(const std::vector<std::string>& inputs, bool lists_calls) {
  if (output_ == "-") output_.clear();
  const auto named = std::ranges::find_if(
      formats_, [&](OutputFormat each) { return name_of(each) == format_name_; });
  format_ = named != formats_.end() ? *named : format_of_output(output_, formats_);

  if (top_ && *top_ < 0) throw UsageError("--top takes a count, or 0 for all");
  if (rate_ && !(*rate_ >= 0.001 && *rate_ <= 1e9)) {
    throw UsageError("--rate takes samples a second, such as 99");
  }
  if (with_inlines_ && without_inlines_) throw UsageError("give --inline or --no-inline, not both");
  if (full_names_ && short_names_) throw UsageError("give --full-names or --short-names, not both");
  if (filter_.to && *filter_.to <= filter_.from.value_or(nanoseconds())) {
    throw UsageError("--to must be later than --from; both count from the start of the recording");
  }
  if (filter_.slower_than && filter_.during.empty() && !lists_calls) {
    throw UsageError("--slower-than picks calls for --during FUNCTION or for --slowest; add one");
  }
  for (const std::string& label : filter_.labels) {
    if (label.find('=') == std::string::npos) {
      throw UsageError("--label takes KEY=GLOB, such as rank=0, not '{}'", label);
    }
  }
  if (is_binary(format_) && output_.empty() && isatty(STDOUT_FILENO) != 0) {
    throw UsageError("--format {} is binary; write it to a file with -o", name_of(format_));
  }
  for (const std::string& input : inputs) {
    if (is_same_file(output_, input) || is_same_file(output_, companion_path(input))) {
      throw UsageError("-o {} would replace an input; choose another name", output_);
    }
  }
}

GraphOptions ViewFlags::graph_options() const {
  return {with_inlines_ ? std::optional(true) : std::nullopt, full_names_};
}

TextStyle ViewFlags::style() const {
  return output_.empty() && format_ == OutputFormat::Text ? text_style_for(STDOUT_FILENO)
                                                          : TextStyle();
}

Ranking ViewFlags::ranking(size_t terminal_rows) const {
  Ranking ranking{.top = style().width != 0 ? terminal_rows : 0, .modules = filter_.modules};
  if (top_) ranking.top = static_cast<size_t>(*top_);
  if (sort_ == "self") ranking.sort = SortKey::Self;
  if (sort_ == "total") ranking.sort = SortKey::Total;
  if (sort_ == "calls") ranking.sort = SortKey::Calls;
  if (sort_ == "name") ranking.sort = SortKey::Name;
  return ranking;
}

void ViewFlags::choose_frames(const std::vector<Profile*>& profiles) const {
  if (!with_kernel_frames_) {
    for (Profile* profile : profiles) {
      if (!keeps_kernel_frames_) fold_kernel_frames(*profile);
    }
  } else if (std::ranges::none_of(profiles,
                                  [](const Profile* each) { return has_kernel_frames(*each); })) {
    tell_user(
        "note: --kernel finds no kernel frames; they are recorded by the perf clock as root, with "
        "CAP_PERFMON, or where kernel.perf_event_paranoid is at most 1");
  }
  choose_frames_to_filter(profiles, no_python_, filter_.modules);
}

std::optional<Profile> ViewFlags::copy_for_lock_holders(const Profile& profile) const {
  if (filter_.description().empty() || !has_lock_holders(profile)) return std::nullopt;
  Profile copy = profile;
  fold_interpreter_frames(copy);
  if (without_inlines_) drop_inline_frames(copy);
  return copy;
}

void ViewFlags::prepare(const std::vector<Profile*>& profiles) {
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
  for (size_t index = 0; index < selections.size(); ++index) {
    apply_filter(*profiles[index], selections[index]);
  }
  keep_unfolded_for_page(profiles);
  for (Profile* profile : profiles) {
    fold_interpreter_frames(*profile);
    if (without_inlines_) drop_inline_frames(*profile);
  }
  hide_frames(profiles, frames_,
              with_inlines_ || std::ranges::none_of(profiles, &Profile::has_calls));
}

void ViewFlags::write(std::string_view bytes) const {
  if (!output_.empty()) return write_output(output_, bytes);
  if (!write_all(STDOUT_FILENO, bytes)) {
    throw Error("cannot write to standard output: {}", errno_text(errno));
  }
}

}  // namespace sprof
