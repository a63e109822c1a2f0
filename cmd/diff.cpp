#include <fmt/ranges.h>

#include <memory>

#include "base/error.hpp"
#include "base/tell_user.hpp"
#include "cmd/command.hpp"
#include "cmd/view_flags.hpp"
#include "formats/folded.hpp"
#include "load/diff_loader.hpp"
#include "profile/compare/gate.hpp"
#include "report/change_format.hpp"
#include "report/html/html.hpp"
#include "report/html/svg.hpp"
#include "report/json/json.hpp"
#include "report/text/diff_view.hpp"

namespace sprof {
namespace {

constexpr size_t kDiffRowsOnTerminal = 20;
constexpr const char* kDiffExamples = R"(Examples:
  sprof diff gmon.out.old gmon.out            the last two recordings
  sprof diff old.out new.out -o change.svg    a differential flame graph
  sprof diff old.out new.out --fail-above 10  in CI: fail if it takes over 10% more time
  sprof diff old.out new.out --measure blocks --each --fail-above 1
                                              or if a function runs over 1% more instructions
  sprof diff old-* --vs new-* --beyond-noise --fail-above 5
                                              several runs a side, to tell change from noise)";

struct DiffOptions {
  ViewFlags view;
  std::vector<std::string> files;
  std::string measure;
  std::optional<double> fail_above;
  bool each = false;
  bool beyond_noise = false;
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

void check_diff_options(const DiffOptions& options) {
  if (options.fail_above && !(*options.fail_above >= 0)) {
    throw UsageError("--fail-above takes a percentage of zero or more, such as 10");
  }
  if ((options.each || options.beyond_noise) && !options.fail_above) {
    throw UsageError("{} says how --fail-above judges; add --fail-above PERCENT",
                     options.each ? "--each" : "--beyond-noise");
  }
  const std::string sample_type = options.view.read_options().sample_type;
  if (!options.measure.empty() && !sample_type.empty() && options.measure != sample_type) {
    throw UsageError("--measure and --sample-type mean the same; give one");
  }
}

// Nothing without --vs.
std::optional<size_t> files_before_vs(const CLI::App& parser) {
  const CLI::Option* vs = parser.get_option("--vs");
  if (vs->count() > 1) throw UsageError("--vs stands between the two sides, so give it once");
  const std::vector<CLI::Option*>& order = parser.parse_order();
  const auto place = std::ranges::find(order, vs);
  if (place == order.end()) return std::nullopt;
  return std::count(order.begin(), place, parser.get_option("FILE"));
}

DiffSides load_sides(const DiffOptions& options, std::optional<size_t> split) {
  const ReadOptions given = options.view.read_options();
  const std::string& measure = options.measure.empty() ? given.sample_type : options.measure;
  ProfileLoader loader(read_options_for(measure, given), options.view.uses_debuginfod());
  const std::vector<std::string>& files = options.files;
  const auto middle = files.begin() + static_cast<ptrdiff_t>(split.value_or(0));
  DiffSides sides = split ? load_diff_sides(loader, {files.begin(), middle}, {middle, files.end()})
                          : load_diff_sides(loader, files, given.folded_rate);
  loader.binaries().check_all_matched();
  show_measure(sides, measure);
  return sides;
}

int run_gate(const ProfileDiff& diff, const GateRule& rule, const Result<>& can_pass) {
  const GateVerdict verdict = diff.whole().after.weight > 0 ? judge(diff, rule) : GateVerdict();
  if (verdict.has_failed) {
    for (const std::string& line : gate_failure_lines(diff, rule, verdict)) tell_user(line);
    return 1;
  }
  if (!can_pass) throw Error("--fail-above cannot pass: {}", can_pass.reason());
  if (diff.whole().after.weight == 0)
    throw Error("--fail-above cannot pass: nothing is left to compare");
  if (rule.is_beyond_noise && judge(diff, {rule.percent, rule.is_for_each, false}).has_failed) {
    tell_user(
        "note: the growth is over the limit, and passes only because noise could explain it; more "
        "runs, or longer ones, would tell");
  }
  return 0;
}

int run_diff(DiffOptions& options, std::optional<size_t> split) {
  options.view.validate(options.files);
  check_diff_options(options);
  DiffSides sides = load_sides(options, split);
  std::vector<Profile*> profiles;
  for (std::vector<Run>* runs : {&sides.before, &sides.after}) {
    for (Run& run : *runs) profiles.push_back(&run.profile);
  }
  options.view.choose_frames(profiles);
  const Result<> can_pass =
      options.fail_above ? check_gate_can_pass(sides.before, sides.after, options.view.filter())
                         : Result<>();
  const std::vector<std::string> uncounted = uncounted_modules(*profiles.back());
  options.view.prepare(profiles);
  for (Profile* profile : profiles) {
    // Totals that were shared out by arcs would be guesses beside exact figures.
    if (profile->recording.measure().is_counted && !profile->probed_functions.empty())
      profile->arcs.clear();
  }
  const Profile before = sum_of_runs(std::move(sides.before));
  const Profile after = sum_of_runs(std::move(sides.after));

  // Both sides must treat inlined calls alike, even if only one counted calls.
  GraphOptions graph_options = options.view.graph_options();
  if (!graph_options.inline_frames) {
    graph_options.inline_frames = !before.has_calls() && !after.has_calls();
  }
  const CallGraph graph_before(before, graph_options);
  const CallGraph graph_after(after, graph_options);
  const ProfileDiff diff(graph_before, graph_after);
  options.view.write(render_diff(options.view, diff));
  if (!options.fail_above) return 0;
  if (!uncounted.empty()) {
    tell_user(fmt::format("note: nothing was counted in {}, so a change there is not seen",
                          fmt::join(uncounted, ", ")));
  }
  if (options.beyond_noise && !diff.has_several_runs() &&
      after.recording.shown < kFirstAddedMeasure) {
    tell_user(
        "note: one run a side shows the noise of sampling, but not the machine's; give several "
        "with --vs");
  }
  return run_gate(diff, {*options.fail_above, options.each, options.beyond_noise}, can_pass);
}

}  // namespace

Command diff_command() {
  Command command("diff", "Show what changed between two profiles", kDiffExamples);
  CLI::App& parser = *command.parser;
  const auto options = std::make_shared<DiffOptions>();
  begin_group(parser, "What to compare");
  parser
      .add_option("--measure", options->measure,
                  "What to compare: time (default), calls, timed, blocks, or a sample type")
      ->type_name("MEASURE");
  parser.add_flag("--vs")->description("Between several runs before and several after");
  begin_group(parser, "A gate for CI");
  add_number(parser, "--fail-above", options->fail_above,
             "Exit with 1 if the total grew by more than this")
      ->type_name("PERCENT");
  parser.add_flag("--each", options->each,
                  "Apply --fail-above to each function with at least 1% of the total");
  parser.add_flag("--beyond-noise", options->beyond_noise,
                  "Fail only for a change that noise cannot explain");
  using enum OutputFormat;
  options->view.declare(parser, {Text, Json, Folded, Html, Svg});
  parser
      .add_option("FILE", options->files, "BEFORE and AFTER, and the ELF files of any gmon files")
      ->type_name("")
      ->take_all();
  command.failure_status = 2;
  command.action = [options, &parser] { return run_diff(*options, files_before_vs(parser)); };
  return command;
}

}  // namespace sprof
