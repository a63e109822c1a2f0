#include "cmd/probe_options.hpp"

#include "record/call_instrument.hpp"

namespace sprof {

std::vector<Option> ProbeOptions::options() {
  return {
      {"--calls", "GLOB[@MODULE]", &counted_,
       "Count calls and arcs exactly; repeatable; '*' is every function of the executable"},
      {"--time", "GLOB[@MODULE]", &timed_, "The same, and measure total and self time"},
      {"--probe",
       "KIND",
       &style_,
       "How probes are planted; auto jumps wherever that is safe",
       {"auto", "jump", "breakpoint"}},
  };
}

InstrumentFactory ProbeOptions::factory() const {
  ProbeSettings settings;
  for (const std::string& text : counted_) {
    settings.patterns.push_back(FunctionPattern::parse(text, false));
  }
  for (const std::string& text : timed_) {
    settings.patterns.push_back(FunctionPattern::parse(text, true));
  }
  if (style_ != "auto")
    settings.style = style_ == "jump" ? ProbeStyle::Jump : ProbeStyle::Breakpoint;
  if (settings.patterns.empty()) return {};
  return [settings](const InstrumentContext& context) {
    std::vector<std::unique_ptr<Instrument>> instruments;
    instruments.push_back(std::make_unique<CallInstrument>(context, settings));
    return instruments;
  };
}

}  // namespace sprof
