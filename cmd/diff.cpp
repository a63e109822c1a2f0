#include <memory>

#include "base/error.hpp"
#include "base/tell_user.hpp"
#include "cmd/subcommands.hpp"
#include "cmd/view_options.hpp"
#include "formats/folded.hpp"
#include "load/profile_loader.hpp"
#include "profile/compare/gate.hpp"
#include "report/html/html.hpp"
#include "report/html/svg.hpp"
#include "report/text/diff_view.hpp"

namespace sprof {
namespace {

constexpr size_t kDiffRowsOnTerminal = 20;
constexpr const char* kDiffExamples = R"(Examples:
  sprof diff gmon.out.old gmon.out            the last two recordings
  sprof diff old.out new.out -o change.svg    a differential flame graph
  sprof diff old.out new.out --fail-above 10  in CI: fail if it takes over 10% more time)";

struct DiffOptions {
  ViewOptions view;
  std::vector<std::string> files;
  std::optional<double> fail_above;
};

std::string render_diff(const ViewOptions& view, const ProfileDiff& diff) {
  if (view.format() == "json") return diff_json(diff, view.ranking());
  if (view.format() == "folded") {
    if (diff.is_incomplete()) tell_user(kIncompleteDiff);
    return write_folded(diff);
  }
  if (view.format() == "svg") return differential_flame_graph_svg(diff);
  if (view.format() == "html") return html_diff(diff, view.ranking());
  return diff_text(diff, view.ranking(kDiffRowsOnTerminal), view.style(), view.is_brief());
}

bool grew_beyond(const ProfileDiff& diff, double percent) {
  const Change& whole = diff.whole();
  const auto allowed = static_cast<long double>(whole.before.weight) * percent;
  if (static_cast<long double>(whole.difference()) * 100 <= allowed) return false;
  tell_user(fmt::format("{}; --fail-above allows {:g}%", ChangeFormat(diff).whole(), percent));
  return true;
}

// Two files, or one of folded text with two weights a line.
std::pair<Profile, Profile> load_sides(ProfileLoader& loader, const std::vector<std::string>& paths,
                                       const ViewOptions& view) {
  if (paths.size() == 2) return {loader.load_sum({paths[0]}), loader.load_sum({paths[1]})};
  try {
    const std::string text = paths.size() == 1 ? read_profile_bytes(paths[0]) : "";
    const double rate = view.read_options().folded_rate;
    if (has_two_folded_weights(text)) {
      return {read_folded(text, rate, "before"), read_folded(text, rate, "after")};
    }
  } catch (const Error& error) {
    throw Error("cannot read {}: {}", paths[0], error.what());
  }
  throw UsageError("diff compares two profiles, not {}: sprof diff BEFORE AFTER", paths.size());
}

int run_diff(DiffOptions& options) {
  options.view.validate(options.files);
  if (options.fail_above && !(*options.fail_above >= 0)) {
    throw UsageError("--fail-above takes a percentage of zero or more, such as 10");
  }
  ProfileLoader loader(options.view.read_options(), options.view.uses_debuginfod());
  const std::vector<std::string> paths = loader.take_binaries(options.files);
  auto [before, after] = load_sides(loader, paths, options.view);
  loader.binaries().check_all_matched();
  if (options.fail_above && (before.samples.empty() || after.samples.empty())) {
    throw Error("--fail-above compares time, and {} has no samples",
                before.samples.empty() ? paths.front() : paths.back());
  }
  std::optional<std::string> doubt;
  if (options.fail_above) {
    doubt =
        why_gate_cannot_pass({before, paths.front()}, {after, paths.back()}, options.view.filter());
  }
  options.view.prepare({&before, &after});

  // Both sides must treat inlined calls alike, even if only one counted calls.
  GraphOptions graph_options = options.view.graph_options();
  if (!graph_options.inline_frames) {
    graph_options.inline_frames = !before.has_calls() && !after.has_calls();
  }
  const CallGraph graph_before(before, graph_options);
  const CallGraph graph_after(after, graph_options);
  const ProfileDiff diff(graph_before, graph_after);
  options.view.write(render_diff(options.view, diff));
  if (options.fail_above && grew_beyond(diff, *options.fail_above)) return 1;
  if (doubt) throw Error("--fail-above cannot pass: {}", *doubt);
  return 0;
}

}  // namespace

Command diff_command() {
  const auto options = std::make_shared<DiffOptions>();
  Command command{.name = "diff",
                  .description = "Show what changed between two profiles",
                  .examples = kDiffExamples,
                  .options = {{"--fail-above", "PERCENT", &options->fail_above,
                               "Exit with 1 if the total time grew by more than this"}},
                  .failure_status = 2,
                  .action = [options] { return run_diff(*options); }};
  options->view.declare(command.options, {"text", "json", "folded", "html", "svg"});
  command.options.push_back(
      {"FILE", "", &options->files, "BEFORE and AFTER, and the ELF files of any gmon files"});
  return command;
}

}  // namespace sprof
