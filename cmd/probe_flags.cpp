#include "cmd/probe_flags.hpp"

#include "calls/call_instrument.hpp"
#include "worker/coverage_output.hpp"

namespace sprof {

void ProbeFlags::declare(CLI::App& parser) {
  add_repeatable(
      parser, "--calls", counted_,
      "Count calls and arcs exactly; repeatable; '*' is every function of the executable")
      ->type_name("GLOB[@MODULE]");
  add_repeatable(parser, "--time", timed_, "The same, and measure total and self time")
      ->type_name("GLOB[@MODULE]");
  add_choice(parser, "--probe", style_, {"auto", "jump", "breakpoint"},
             "How probes are inserted; auto jumps wherever that is safe");
  parser
      .add_option("--coverage", coverage_directory_,
                  "Record which lines run, as gcno, gcda and DIR/lcov.info")
      ->type_name("DIR");
  parser.add_flag("--coverage-counts", coverage_.with_counts,
                  "Count lines, calls and branches exactly");
  add_repeatable(parser, "--coverage-include", coverage_.include,
                 "Cover only these source files (default: all but system headers)")
      ->type_name("GLOB");
  add_repeatable(parser, "--coverage-exclude", coverage_.exclude, "Leave out these source files")
      ->type_name("GLOB");
  add_repeatable(parser, "--coverage-library", coverage_.libraries,
                 "Cover these system libraries too")
      ->type_name("GLOB");
  parser
      .add_option("--gcov-version", gcov_version_,
                  "Write for this gcov: 12.2, B22*, 408* and so on (default: the installed one)")
      ->type_name("VERSION");
}

std::optional<CoverageRequest> ProbeFlags::coverage_request() const {
  if (coverage_directory_.empty()) {
    if (coverage_.with_counts || !gcov_version_.empty() || !coverage_.include.empty() ||
        !coverage_.exclude.empty() || !coverage_.libraries.empty()) {
      throw UsageError("the coverage options need a directory to write to: add --coverage DIR");
    }
    return std::nullopt;
  }
  CoverageRequest request = coverage_;
  write_coverage_to(request, coverage_directory_, gcov_version_);
  return request;
}

InstrumentFactory ProbeFlags::factory() const {
  ProbeSettings settings;
  for (const std::string& text : counted_) {
    settings.patterns.push_back(FunctionPattern::parse(text, false));
  }
  for (const std::string& text : timed_) {
    settings.patterns.push_back(FunctionPattern::parse(text, true));
  }
  if (style_ != "auto") {
    settings.style = style_ == "jump" ? ProbeStyle::Jump : ProbeStyle::Breakpoint;
  }
  const std::optional<CoverageRequest> coverage = coverage_request();
  if (settings.patterns.empty() && !coverage) return {};
  return [settings, coverage](const InstrumentContext& context) {
    std::vector<std::unique_ptr<Instrument>> instruments;
    auto calls = std::make_unique<CallInstrument>(context, settings);
    const std::shared_ptr<ProbeEngine> engine = calls->engine();
    instruments.push_back(std::move(calls));
    if (coverage) {
      CoverageRequest request = *coverage;
      request.notes = [&notes = context.notes] { return notes.lines(); };
      instruments.push_back(make_coverage_instrument(std::move(request), engine));
    }
    return instruments;
  };
}

}  // namespace sprof
