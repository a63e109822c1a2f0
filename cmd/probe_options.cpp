#include "cmd/probe_options.hpp"

#include "calls/call_instrument.hpp"

namespace sprof {

std::vector<Option> ProbeOptions::options() {
  std::vector<Option> all = {
      {"--calls", "GLOB[@MODULE]", &counted_,
       "Count calls and arcs exactly; repeatable; '*' is every function of the executable"},
      {"--time", "GLOB[@MODULE]", &timed_, "The same, and measure total and self time"},
      {"--probe",
       "KIND",
       &style_,
       "How probes are planted; auto jumps wherever that is safe",
       {"auto", "jump", "breakpoint"}},
  };
  for (Option& option : coverage_.options()) all.push_back(std::move(option));
  return all;
}

InstrumentFactory ProbeOptions::factory() const {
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
  const std::optional<CoverageRequest> coverage = coverage_.request();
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
