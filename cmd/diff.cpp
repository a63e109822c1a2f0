#include <memory>

#include "base/error.hpp"
#include "base/tell_user.hpp"
#include "cmd/command.hpp"
#include "cmd/view_flags.hpp"
#include "formats/folded.hpp"
#include "load/diff_loader.hpp"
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
  ViewFlags view;
  std::vector<std::string> files;
  std::optional<double> fail_above;
};

std::string render_diff(const ViewFlags& view, const ProfileDiff& diff) {
  if (view.format() == OutputFormat::Json) return diff_json(diff, view.ranking());
  if (view.format() == OutputFormat::Folded) {
    if (diff.is_incomplete()) tell_user(kIncompleteDiff);
    return write_folded(diff);
  }
  if (view.format() == OutputFormat::Svg) return differential_flame_graph_svg(diff);
  if (view.format() == OutputFormat::Html) return html_diff(diff, view.page_options());
  return diff_text(diff, view.ranking(kDiffRowsOnTerminal), view.style(), view.is_brief());
}

bool grew_beyond(const ProfileDiff& diff, double percent) {
  const Change& whole = diff.whole();
  const auto allowed = static_cast<long double>(whole.before.weight) * percent;
  if (static_cast<long double>(whole.difference()) * 100 <= allowed) return false;
  tell_user(fmt::format("{}; --fail-above allows {:g}%", ChangeFormat(diff).whole(), percent));
  return true;
}

int run_diff(DiffOptions& options) {
  options.view.validate(options.files);
  if (options.fail_above && !(*options.fail_above >= 0)) {
    throw UsageError("--fail-above takes a percentage of zero or more, such as 10");
  }
  ProfileLoader loader(options.view.read_options(), options.view.uses_debuginfod());
  const std::vector<std::string> paths = loader.take_binaries(options.files);
  auto [before, after] = load_diff_sides(loader, paths, options.view.read_options().folded_rate);
  loader.binaries().check_all_matched();
  if (options.fail_above && (before.samples.empty() || after.samples.empty())) {
    throw Error("--fail-above compares time, and {} has no samples",
                before.samples.empty() ? paths.front() : paths.back());
  }
  options.view.choose_frames({&before, &after});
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
  Command command("diff", "Show what changed between two profiles", kDiffExamples);
  CLI::App& parser = *command.parser;
  const auto options = std::make_shared<DiffOptions>();
  add_number(parser, "--fail-above", options->fail_above,
             "Exit with 1 if the total time grew by more than this")
      ->type_name("PERCENT");
  using enum OutputFormat;
  options->view.declare(parser, {Text, Json, Folded, Html, Svg});
  parser
      .add_option("FILE", options->files, "BEFORE and AFTER, and the ELF files of any gmon files")
      ->type_name("")
      ->take_all();
  command.failure_status = 2;
  command.action = [options] { return run_diff(*options); };
  return command;
}

}  // namespace sprof
