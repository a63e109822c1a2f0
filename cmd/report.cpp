#include <memory>

#include "base/error.hpp"
#include "base/tell_user.hpp"
#include "cmd/coverage_report.hpp"
#include "cmd/subcommands.hpp"
#include "cmd/view_options.hpp"
#include "formats/export/exports.hpp"
#include "formats/folded.hpp"
#include "formats/gmon/gmon.hpp"
#include "formats/pprof/pprof.hpp"
#include "formats/profile_files.hpp"
#include "load/profile_loader.hpp"
#include "report/html/html.hpp"
#include "report/html/svg.hpp"
#include "report/json/json.hpp"
#include "report/quality.hpp"
#include "report/text/annotate.hpp"

namespace sprof {
namespace {

constexpr size_t kRowsOnTerminal = 25;
constexpr size_t kBlocksOnTerminal = 15;
constexpr const char* kSumPath = "gmon.sum";
constexpr const char* kReportExamples = R"(Examples:
  sprof report                          the hottest functions in gmon.out
  sprof report --graph --focus 'parse*' callers and callees, in stacks through the parser
  sprof report --annotate main          source with time per line
  sprof report -o profile.html          flame graph, tables and source in one page
  sprof report rank-*                   several profiles added up
  sprof report ./app gmon.out           the file that a gcc -pg program wrote)";

struct ReportOptions {
  ViewOptions view;
  std::vector<std::string> files;
  bool flat = false;
  bool graph = false;
  bool lines = false;
  bool tree = false;
  bool threads = false;
  bool histogram = false;
  bool call_pairs = false;
  bool sum = false;
  bool disassemble = false;
  std::vector<std::string> annotate;
  std::vector<std::string> source_map;
  std::optional<double> min_percent;
};

std::string text_report(const ReportOptions& options, const CallGraph& graph, SourceFiles& sources,
                        Binaries& binaries) {
  const auto view = [&](size_t terminal_rows) {
    return TextView{graph, options.view.style(), options.view.ranking(terminal_rows),
                    options.view.is_brief(), options.min_percent.value_or(0.5) / 100};
  };
  std::string text;
  const auto add = [&](const std::string& section) { text += '\n' + section; };
  if (options.flat) add(flat_view(view(kRowsOnTerminal)));
  if (options.graph) add(graph_view(view(kBlocksOnTerminal)));
  if (options.call_pairs) add(call_pairs_view(view(kRowsOnTerminal)));
  if (options.tree) add(tree_view(view(0)));
  if (options.lines) add(lines_view(view(kRowsOnTerminal)));
  if (options.threads) add(threads_view(view(kRowsOnTerminal)));
  if (options.histogram) add(histogram_view(view(0)));
  if (!options.annotate.empty()) {
    const auto disassemble = [&](ModuleId module, const std::vector<ElfAddress>& addresses) {
      return binaries.disassemble(graph.profile().modules[module], addresses);
    };
    add(annotated_view(view(kBlocksOnTerminal),
                       {options.annotate, options.disassemble, sources, disassemble}));
  }
  if (text.empty()) add(flat_view(view(kRowsOnTerminal)));
  return view(0).header() + text;
}

ModuleId module_for_gmon(const Profile& profile, const std::vector<std::string>& globs) {
  if (!profile.recording.measures_time()) throw Error("gmon holds time, and this profile does not");
  std::vector<ModuleId> chosen;
  for (ModuleId module = 0; module < profile.modules.size(); ++module) {
    if (module_matches(globs, profile.modules[module])) chosen.push_back(module);
  }
  if (const auto program = globs.empty() ? profile.main_executable() : std::nullopt) {
    chosen = {*program};
  }
  if (chosen.size() > 1) {
    throw Error("gmon describes one module, but both {} and {} match; narrow --module",
                profile.modules[chosen[0]].path, profile.modules[chosen[1]].path);
  }
  if (chosen.empty() || profile.modules[chosen[0]].has_file_offsets) {
    throw Error(
        "gmon needs a module's link-time addresses, which this profile lacks; write it with -o "
        "FILE.pb.gz");
  }
  return chosen[0];
}

std::string export_report(const ReportOptions& options, Profile& profile, SourceFiles& sources) {
  const std::string& format = options.view.format();
  const Ranking ranking = options.view.ranking();
  // The other formats have no list to cut short.
  if (format != "json" && format != "dot") {
    keep_top_functions(profile, options.view.graph_options(), ranking);
  }
  const bool shows_notes = format == "json" || format == "html" || format == "svg";
  for (const std::string& note : recorded_notes(profile.recording)) {
    if (says_incomplete(note) && !shows_notes) tell_user(note);
  }
  if (format == "pprof") return write_pprof(profile);
  if (format == "gmon") return write_gmon(profile, module_for_gmon(profile, ranking.modules));

  const CallGraph graph(profile, options.view.graph_options());
  if (format == "json") return json_report(graph, ranking, {options.lines, options.histogram});
  if (format == "html") return html_report(graph, ranking, sources);
  if (format == "svg") return flame_graph_svg(graph);

  // These have no place for what the reader must know.
  if (graph.is_estimate()) tell_user("there are no stacks, so callers' times are estimates");
  if (profile.recording.is_checkpoint) tell_user("this is a checkpoint of an unfinished recording");
  if (format == "dot") return write_dot(graph, ranking);
  if (format == "callgrind") return write_callgrind(graph);
  if (format == "speedscope") return write_speedscope(graph);
  return write_folded(graph);
}

void check_report_options(const ReportOptions& options) {
  if (options.min_percent && !(*options.min_percent >= 0 && *options.min_percent <= 100)) {
    throw UsageError("--min-percent takes a number from 0 to 100");
  }
  if (options.disassemble && options.annotate.empty()) {
    throw UsageError("--disassemble needs functions to show: add --annotate GLOB");
  }
  if (!options.annotate.empty() && options.view.format() != "text") {
    throw UsageError("--annotate is a text view; --format html always includes source");
  }
}

int run_report(ReportOptions& options) {
  ProfileLoader loader(options.view.read_options(), options.view.uses_debuginfod());
  std::vector<std::string> paths = loader.take_binaries(options.files);
  if (paths.empty()) paths = {"gmon.out"};
  options.files.insert(options.files.end(), paths.begin(), paths.end());
  options.view.validate(options.files);
  check_report_options(options);
  if (names_coverage(paths)) {
    report_coverage(paths, options.view, options.annotate, options.source_map);
    return 0;
  }

  Profile profile = loader.load_sum(paths);
  loader.binaries().check_all_matched();
  if (options.sum) {
    module_for_gmon(profile, {});
    const SavedFiles saved = save_profile(profile, kSumPath, {});
    tell_user(fmt::format("wrote {} and {}", saved.gmon, saved.companion));
  }
  options.view.prepare({&profile});

  SourceFiles sources(options.source_map, profile.recording);
  if (options.view.format() == "text") {
    const CallGraph graph(profile, options.view.graph_options());
    options.view.write(text_report(options, graph, sources, loader.binaries()));
  } else {
    options.view.write(export_report(options, profile, sources));
  }
  return 0;
}

}  // namespace

Command report_command() {
  const auto options = std::make_shared<ReportOptions>();
  Command command{
      .name = "report",
      .description = "Show a profile, or convert it",
      .examples = kReportExamples,
      .options =
          {{"-p,--flat", "", &options->flat, "Time and calls by function (the default view)"},
           {"-q,--graph", "", &options->graph, "Each function with its callers and callees"},
           {"-c,--call-pairs", "", &options->call_pairs, "Counted calls by caller and callee"},
           {"--tree", "", &options->tree, "The call tree, from the top"},
           {"-l,--lines", "", &options->lines, "Time by source line"},
           {"--threads", "", &options->threads, "Time by thread"},
           {"--histogram", "", &options->histogram, "Regions, hottest bins and overflow"},
           {"--annotate", "GLOB", &options->annotate,
            "Source of the matching functions, with time by line"},
           {"--disassemble", "", &options->disassemble,
            "With --annotate: instructions too, even where there is source"},
           {"--source-map", "OLD=NEW", &options->source_map,
            "Look in NEW for source files that were in OLD"},
           {"--min-percent", "PERCENT", &options->min_percent,
            "Hide lighter branches of --tree (default: 0.5)"},
           {"-s,--sum", "", &options->sum, "Also write the sum of the profiles to gmon.sum"}},
      .action = [options] { return run_report(*options); }};
  options->view.declare(command.options, {"text", "json", "folded", "html", "svg", "pprof", "gmon",
                                          "callgrind", "speedscope", "dot"});
  command.options.push_back(
      {"FILE", "", &options->files, "Profiles and ELF files, in any order (default: gmon.out)"});
  return command;
}

}  // namespace sprof
