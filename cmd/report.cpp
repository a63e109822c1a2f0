#include <memory>

#include "base/error.hpp"
#include "base/tell_user.hpp"
#include "cmd/command.hpp"
#include "cmd/view_flags.hpp"
#include "feedback/feedback.hpp"
#include "formats/export/exports.hpp"
#include "formats/folded.hpp"
#include "formats/gmon/gmon.hpp"
#include "formats/gmon/gmon_module.hpp"
#include "formats/pprof/pprof.hpp"
#include "formats/profile_files.hpp"
#include "load/coverage_loader.hpp"
#include "load/profile_loader.hpp"
#include "profile/activity/lock_waits.hpp"
#include "profile/activity/ranked_calls.hpp"
#include "profile/activity/time_slices.hpp"
#include "profile/python_frames.hpp"
#include "report/html/html.hpp"
#include "report/html/svg.hpp"
#include "report/json/json.hpp"
#include "report/quality.hpp"
#include "report/text/annotate.hpp"
#include "report/text/call_views.hpp"
#include "report/text/coverage_view.hpp"
#include "report/text/spread_view.hpp"
#include "report/text/timeline_view.hpp"

namespace sprof {
namespace {

constexpr size_t kRowsOnTerminal = 25;
constexpr size_t kBlocksOnTerminal = 15;
constexpr size_t kThreadsOnTerminal = 12;
constexpr size_t kCallsOnTerminal = 10;
constexpr size_t kLockWaitsOnTerminal = 5;
constexpr const char* kSumPath = "gmon.sum";
constexpr const char* kCheckpointNote = "this is a checkpoint of an unfinished recording";
constexpr const char* kReportExamples = R"(Examples:
  sprof report                          the hottest functions in gmon.out
  sprof report --graph --focus 'parse*' callers and callees, in stacks through the parser
  sprof report --annotate main          source with time per line
  sprof report --slowest                the slowest calls of a --time recording, and why
  sprof report --timeline --from 2.5    each thread's activity over time
  sprof report -o profile.html          flame graph, tables and source in one page
  sprof report rank-*                   several profiles added up
  sprof report ./app gmon.out           the file that a gcc -pg program wrote)";

struct ReportOptions {
  ViewFlags view;
  std::vector<std::string> files;
  bool flat = false;
  bool graph = false;
  bool lines = false;
  bool tree = false;
  bool inverted = false;
  bool threads = false;
  bool spread = false;
  bool timeline = false;
  bool slowest = false;
  bool histogram = false;
  bool call_pairs = false;
  bool sum = false;
  bool disassemble = false;
  std::vector<std::string> annotate;
  std::vector<std::string> source_map;
  std::optional<double> min_percent;
};

std::string text_report(const ReportOptions& options, const CallGraph& graph,
                        const CallGraph& unfiltered, SourceFiles& sources, Binaries& binaries) {
  const auto view = [&](size_t terminal_rows) {
    return TextView{graph, options.view.style(), options.view.ranking(terminal_rows),
                    options.view.is_brief(), options.min_percent.value_or(0.5) / 100};
  };
  const Filter& filter = options.view.filter();
  std::string text;
  const auto add = [&](const std::string& section) { text += '\n' + section; };
  if (options.flat) add(flat_view(view(kRowsOnTerminal)));
  if (options.graph) add(graph_view(view(kBlocksOnTerminal)));
  if (options.call_pairs) add(call_pairs_view(view(kRowsOnTerminal)));
  if (options.tree) add(options.inverted ? inverted_tree_view(view(0)) : tree_view(view(0)));
  if (options.lines) add(lines_view(view(kRowsOnTerminal)));
  if (options.threads) add(threads_view(view(kRowsOnTerminal)));
  if (options.spread) {
    add(spread_view(view(kRowsOnTerminal), spread_of(graph, filter, options.view.ranking())));
  }
  if (options.timeline) add(timeline_view(view(kThreadsOnTerminal), filter.from, filter.to));
  if (options.slowest) add(slowest_view(view(kCallsOnTerminal), unfiltered, filter.slower_than));
  if (options.histogram) add(histogram_view(view(0)));
  if (!options.annotate.empty()) {
    const auto disassemble = [&](ModuleId module, const std::vector<ElfAddress>& addresses) {
      return binaries.disassemble(graph.profile().modules[module], addresses);
    };
    add(annotated_view(view(kBlocksOnTerminal),
                       {options.annotate, options.disassemble, sources, disassemble}));
  }
  const bool shows_waits = text.empty() || options.flat || options.graph || options.tree ||
                           options.lines || options.threads || options.timeline;
  if (text.empty()) add(flat_view(view(kRowsOnTerminal)));
  if (shows_waits && has_lock_holders(graph.profile()))
    add(lock_waits_view(view(kLockWaitsOnTerminal), unfiltered));
  return view(0).header() + text;
}

std::string export_report(const ReportOptions& options, Profile& profile,
                          const CallGraph* unfiltered, SourceFiles& sources) {
  const OutputFormat format = options.view.format();
  const Ranking ranking = options.view.ranking();
  // The other formats have no list to cut short.
  if (format != OutputFormat::Json && format != OutputFormat::Dot) {
    keep_top_functions(profile, options.view.graph_options(), ranking);
  }
  const bool shows_notes =
      format == OutputFormat::Json || format == OutputFormat::Html || format == OutputFormat::Svg;
  for (const std::string& note : recorded_notes(profile.recording)) {
    if (says_incomplete(note) && !shows_notes) tell_user(note);
  }
  if (format == OutputFormat::Pprof) return write_pprof(profile);
  if (format == OutputFormat::Gmon) {
    return write_gmon(profile, module_for_gmon(profile, ranking.modules));
  }

  const CallGraph graph(profile, options.view.graph_options());
  if (format == OutputFormat::Json) {
    const CallGraph* holders = unfiltered != nullptr ? unfiltered : &graph;
    JsonExtras extras{options.lines, options.histogram, options.slowest ? holders : nullptr};
    if (options.spread) extras.spread = spread_of(graph, options.view.filter(), ranking);
    return json_report(graph, ranking, extras);
  }
  if (format == OutputFormat::Html) return html_report(graph, options.view.page_options(), sources);
  if (format == OutputFormat::Svg) return flame_graph_svg(graph);

  // These have no place for what the reader must know.
  if (graph.is_estimate()) tell_user("there are no stacks, so callers' times are estimates");
  if (profile.recording.is_checkpoint) tell_user(kCheckpointNote);
  if (format == OutputFormat::Dot) return write_dot(graph, ranking);
  if (format == OutputFormat::Callgrind) return write_callgrind(graph);
  if (format == OutputFormat::Speedscope) return write_speedscope(graph);
  if (format == OutputFormat::Chrome) return write_chrome_trace(graph);
  return write_folded(graph);
}

using FeedbackWriter = Feedback (*)(const FeedbackInput&);

// Null for the formats that people and viewers read.
FeedbackWriter feedback_writer(OutputFormat format) {
  switch (format) {
    case OutputFormat::LlvmSample: return write_llvm_sample;
    case OutputFormat::GccAfdo: return write_gcc_afdo;
    case OutputFormat::SymbolOrder: return write_symbol_order;
    case OutputFormat::Bolt: return write_bolt;
    default: return nullptr;
  }
}

void report_feedback(ViewFlags& view, Profile& profile, Binaries& binaries) {
  // An order of symbols uses both the counts and the stacks.
  const std::optional<MeasureId> blocks = profile.recording.find_blocks();
  if (blocks && view.read_options().sample_type.empty() &&
      view.format() != OutputFormat::SymbolOrder) {
    show_measure(profile, *blocks);
  }
  view.show_native_frames();
  view.choose_frames({&profile});
  view.prepare({&profile});
  const Feedback feedback =
      feedback_writer(view.format())({profile, view.filter().modules, binaries});
  for (const std::string& note : recorded_notes(profile.recording)) {
    if (says_incomplete(note) || note.starts_with(kUncountedNotePrefix)) tell_user(note_line(note));
  }
  if (profile.recording.is_checkpoint) tell_user(kCheckpointNote);
  for (const std::string& note : feedback.notes) tell_user(note_line(note));
  view.write(feedback.bytes);
}

void report_coverage(const ReportOptions& options, const std::vector<std::string>& paths) {
  const ViewFlags& view = options.view;
  if (view.format() != OutputFormat::Text && view.format() != OutputFormat::Json) {
    throw UsageError(
        "coverage is reported as text or json; for a web page, run lcov's genhtml on the "
        "directory's lcov.info: genhtml -o html DIRECTORY/lcov.info");
  }
  for (const std::string& filter : {view.filter().description(), view.frames().description()}) {
    if (filter.empty()) continue;
    tell_user(filter + " does not apply to coverage; --annotate GLOB picks files and functions");
  }
  const auto [coverage, caveats, written] = load_coverage(paths);
  for (const std::string& caveat : caveats) tell_user("note: " + caveat);

  if (view.format() == OutputFormat::Json) return view.write(coverage_json(coverage));
  if (options.annotate.empty()) {
    return view.write(coverage_tables(coverage, view.style(), view.is_brief()));
  }
  SourceFiles sources(options.source_map, {.start = written});
  view.write(annotated_coverage(coverage, options.annotate, sources, view.style()));
}

void check_report_options(const ReportOptions& options) {
  if (options.min_percent && !(*options.min_percent >= 0 && *options.min_percent <= 100)) {
    throw UsageError("--min-percent takes a number from 0 to 100");
  }
  if (options.disassemble && options.annotate.empty()) {
    throw UsageError("--disassemble needs functions to show: add --annotate GLOB");
  }
  if (!options.annotate.empty() && options.view.format() != OutputFormat::Text) {
    throw UsageError("--annotate is a text view; --format html always includes source");
  }
  const OutputFormat format = options.view.format();
  if (options.timeline && format != OutputFormat::Text) {
    throw UsageError("--timeline is a text view; --format chrome gives one to other tools");
  }
  if (options.inverted && !(options.tree && format == OutputFormat::Text)) {
    throw UsageError("--inverted goes with --tree, a text view; the HTML page has its own switch");
  }
  if (options.spread && format != OutputFormat::Text && format != OutputFormat::Json) {
    throw UsageError("--spread is shown as text or json");
  }
  if (options.slowest && format != OutputFormat::Text && format != OutputFormat::Json) {
    throw UsageError(
        "--slowest is shown as text or json; for other formats, pick the slow calls with --during "
        "FUNCTION --slower-than DURATION");
  }
}

int run_report(ReportOptions& options) {
  ProfileLoader loader(options.view.read_options(), options.view.uses_debuginfod());
  std::vector<std::string> paths = loader.take_binaries(options.files);
  if (paths.empty()) paths = {"gmon.out"};
  options.files.insert(options.files.end(), paths.begin(), paths.end());
  options.view.validate(options.files, options.slowest);
  check_report_options(options);
  if (names_coverage(paths)) {
    report_coverage(options, paths);
    return 0;
  }

  Profile profile = loader.load_sum(paths);
  loader.binaries().check_all_matched();
  if (options.sum) {
    module_for_gmon(profile, {});
    const SavedFiles saved = save_profile(profile, kSumPath, {});
    tell_user(fmt::format("wrote {} and {}", saved.gmon, saved.companion));
  }
  if (feedback_writer(options.view.format()) != nullptr) {
    report_feedback(options.view, profile, loader.binaries());
    return 0;
  }
  if (options.timeline) require_times(profile, "--timeline");
  if (options.view.format() == OutputFormat::Chrome) require_times(profile, "--format chrome");
  if (options.slowest) require_kept_calls(profile);
  if (options.view.format() == OutputFormat::Gmon ||
      selects_interpreter_function(profile, options.annotate)) {
    options.view.show_native_frames();
  }
  options.view.keep_kernel_frames_for_page();
  options.view.choose_frames({&profile});
  const std::optional<Profile> whole = options.view.copy_for_lock_holders(profile);
  std::optional<CallGraph> unfiltered;
  if (whole) unfiltered.emplace(*whole, options.view.graph_options());
  options.view.prepare({&profile});

  SourceFiles sources(options.source_map, profile.recording);
  if (options.view.format() == OutputFormat::Text) {
    const CallGraph graph(profile, options.view.graph_options());
    options.view.write(
        text_report(options, graph, unfiltered ? *unfiltered : graph, sources, loader.binaries()));
  } else {
    options.view.write(
        export_report(options, profile, unfiltered ? &*unfiltered : nullptr, sources));
  }
  return 0;
}

}  // namespace

Command report_command() {
  Command command("report", "Show a profile, or convert it", kReportExamples);
  CLI::App& parser = *command.parser;
  const auto options = std::make_shared<ReportOptions>();
  begin_group(parser, "Views");
  parser.add_flag("-p,--flat", options->flat, "Time and calls by function (the default view)");
  parser.add_flag("-q,--graph", options->graph, "Each function with its callers and callees");
  parser.add_flag("-c,--call-pairs", options->call_pairs, "Counted calls by caller and callee");
  parser.add_flag("--tree", options->tree, "The call tree, from the top");
  parser.add_flag("--inverted", options->inverted,
                  "With --tree: leaves first, their callers below");
  parser.add_flag("-l,--lines", options->lines, "Time by source line");
  parser.add_flag("--threads", options->threads, "Time by thread");
  parser.add_flag("--spread", options->spread,
                  "Least, mean and most for each function, across ranks, processes or threads");
  parser.add_flag("--timeline", options->timeline,
                  "Each thread's activity over time, and its hottest functions");
  parser.add_flag("--slowest", options->slowest,
                  "The slowest timed calls: when, on which thread, and what each did");
  parser.add_flag("--histogram", options->histogram, "Regions, hottest bins and overflow");
  add_repeatable(parser, "--annotate", options->annotate,
                 "Source of the matching functions, with time by line")
      ->type_name("GLOB");
  parser.add_flag("--disassemble", options->disassemble,
                  "With --annotate: instructions too, even where there is source");
  add_repeatable(parser, "--source-map", options->source_map,
                 "Look in NEW for source files that were in OLD")
      ->type_name("OLD=NEW");
  add_number(parser, "--min-percent", options->min_percent,
             "Hide lighter branches of --tree (default: 0.5)")
      ->type_name("PERCENT");
  begin_group(parser, "Output");
  parser.add_flag("-s,--sum", options->sum, "Also write the sum of the profiles to gmon.sum");
  using enum OutputFormat;
  options->view.declare(parser, {Text, Json, Folded, Html, Svg, Pprof, Gmon, Callgrind, Speedscope,
                                 Chrome, Dot, LlvmSample, GccAfdo, SymbolOrder, Bolt});
  parser
      .add_option("FILE", options->files,
                  "Profiles and ELF files, in any order (default: gmon.out)")
      ->type_name("")
      ->take_all();
  command.action = [options] { return run_report(*options); };
  return command;
}

}  // namespace sprof
