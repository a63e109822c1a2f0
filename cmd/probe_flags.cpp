#include "cmd/probe_flags.hpp"

#include <cstdlib>

#include "calls/call_instrument.hpp"
#include "coverage/block_instrument.hpp"
#include "worker/coverage_output.hpp"

namespace sprof {

void ProbeFlags::declare(CLI::App& parser) {
  begin_group(parser, "Calls");
  add_repeatable(
      parser, "--calls", counted_,
      "Count calls and arcs exactly; repeatable; '*' is every function of the executable")
      ->type_name("GLOB[@MODULE]");
  add_repeatable(parser, "--time", timed_,
                 "The same, and measure times, percentiles and the slowest calls")
      ->type_name("GLOB[@MODULE]");
  parser.add_flag("--trace", traces_, "With --time: keep every timed call, with its start and end");
  add_duration(parser, "--slower-than", slower_than_,
               "With --trace: keep only calls at least this long, and what ran inside them");
  add_choice(parser, "--probe", style_, {"auto", "jump", "breakpoint"},
             "How probes are inserted; auto jumps wherever that is safe");

  begin_group(parser, "Coverage");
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

  begin_group(parser, "Instructions");
  parser.add_flag("--blocks", blocks_,
                  "Count basic blocks and branches exactly, and so the instructions executed");
  add_repeatable(parser, "--blocks-library", block_libraries_,
                 "Count the blocks of these system libraries too")
      ->type_name("GLOB");

  begin_group(parser, "Heap");
  parser.add_flag("--heap", heap_, "Record who allocates memory, and who still holds it");
  add_bytes(parser, "--heap-interval", heap_interval_,
            "Mean bytes between heap samples (512k); 1 records every allocation");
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

std::optional<HeapSettings> ProbeFlags::heap_settings(UnwindMethod unwind) const {
  if (heap_interval_ && !heap_) throw UsageError("--heap-interval needs --heap");
  if (heap_interval_ == 0) throw UsageError("--heap-interval must be at least 1 byte");
  if (!heap_) return std::nullopt;
  HeapSettings settings{.interval = heap_interval_, .unwind = unwind};
  if (const char* seed = std::getenv("SPROF_HEAP_SEED"))
    settings.seed = std::hash<std::string>()(seed);
  return settings;
}

std::optional<TraceSettings> ProbeFlags::trace_settings() const {
  if (slower_than_ && !traces_) throw UsageError("--slower-than limits a trace: add --trace");
  if (!traces_) return std::nullopt;
  if (timed_.empty())
    throw UsageError("--trace keeps the calls of timed functions: add --time GLOB");
  return slower_than_ ? TraceSettings::flight_recorder(*slower_than_) : TraceSettings::every_call();
}

void ProbeFlags::add_to(Plan& plan) const {
  const std::optional<HeapSettings> heap = heap_settings(plan.record.unwind);
  plan.record.instruments = factory(heap);
  if (heap) plan.rescue = [log = heap->breakpoints] { return log->clear_breakpoints(); };
}

// Empty when no probe was asked for.
InstrumentFactory ProbeFlags::factory(const std::optional<HeapSettings>& heap) const {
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
  const std::optional<TraceSettings> trace = trace_settings();
  if (!blocks_ && !block_libraries_.empty()) throw UsageError("--blocks-library needs --blocks");
  const auto blocks = blocks_ ? std::optional(block_libraries_) : std::nullopt;
  if (settings.patterns.empty() && !coverage && !heap && !blocks) return {};
  return [settings, trace, coverage, heap, blocks](const InstrumentContext& context) {
    std::vector<std::unique_ptr<Instrument>> instruments;
    auto calls = std::make_unique<CallInstrument>(context, settings, trace);
    const std::shared_ptr<ProbeEngine> engine = calls->engine();
    if (heap) instruments.push_back(make_heap_instrument(context, *heap, engine));
    instruments.push_back(std::move(calls));
    if (blocks) instruments.push_back(make_block_instrument(context, *blocks, engine));
    if (coverage) {
      CoverageRequest request = *coverage;
      request.notes = [&notes = context.notes] { return notes.lines(); };
      instruments.push_back(make_coverage_instrument(std::move(request), engine));
    }
    return instruments;
  };
}

}  // namespace sprof
