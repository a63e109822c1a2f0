#include "calls/call_instrument.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "arch/x86/cycle_counter.hpp"
#include "base/error.hpp"

namespace sprof {
namespace {

CodeReader code_reader_for(ModuleTable& modules) {
  return [&modules](pid_t pid, pid_t tid) {
    const CodeMap map = modules.read_code_map(pid, tid);
    std::vector<LoadedCode> code;
    for (const CodeMapping& each : map.mappings()) {
      code.push_back({each.range, each.module, each.bias, each.binary});
    }
    return code;
  };
}

uint64_t at_least_zero(int64_t value) {
  return static_cast<uint64_t>(std::max<int64_t>(value, 0));
}

bool has_estimated_times(const CountedFunction& function) {
  return function.has_breakpoint ||
         function.times.in_breakpoints > std::abs(function.times.total) / 20;
}

ProbedFunction::Timing timing_of(const CountedFunction& function) {
  const FunctionTimes& times = function.times;
  return {at_least_zero(times.exits),
          at_least_zero(times.calls_out),
          at_least_zero(times.returns_in),
          at_least_zero(times.total),
          at_least_zero(std::min(times.self, times.total)),
          has_estimated_times(function)};
}

void add_calls(const ProbeCatalog& catalog, ProfileBuilder& builder) {
  Profile& profile = builder.profile();
  std::vector<uint64_t> calls(catalog.functions.size());
  for (const auto& [ends, totals] : catalog.arcs) {
    const CountedFunction& callee = catalog.functions[ends.callee - 1];
    calls[ends.callee - 1] += totals.calls;
    const LocationId site = ends.caller_module == kNoModule
                                ? builder.marker(Marker::UnknownCaller)
                                : builder.location(ends.caller_module, ends.return_address - 1);
    Arc arc{site, builder.location(callee.module, callee.address), totals.calls};
    if (callee.is_timed) arc.timed_cycles = at_least_zero(totals.cycles);
    profile.arcs.push_back(arc);
  }
  for (size_t index = 0; index < calls.size(); ++index) {
    const CountedFunction& function = catalog.functions[index];
    if (!function.was_installed) continue;
    ProbedFunction probed{builder.location(function.module, function.address), calls[index]};
    if (function.is_timed) probed.timing = timing_of(function);
    profile.probed_functions.push_back(probed);
  }
}

void describe_probes(const ProbeCatalog& catalog, std::vector<std::string>& notes) {
  constexpr size_t kMostNames = 10;
  size_t jumps = 0;
  size_t breakpoints = 0;
  size_t refused = 0;
  for (const CountedFunction& function : catalog.functions) {
    if (function.was_installed) ++(function.has_breakpoint ? breakpoints : jumps);
  }
  for (const auto& [reason, names] : catalog.refused_functions) refused += names.size();
  notes.push_back(
      fmt::format("probes: {} jump, {} breakpoint, {} refused", jumps, breakpoints, refused));
  for (const auto& [reason, names] : catalog.refused_functions) {
    const size_t shown = std::min(names.size(), kMostNames);
    notes.push_back(fmt::format(
        "refused {}{}: {}",
        fmt::join(names.begin(), std::next(names.begin(), ptrdiff_t(shown)), ", "),
        shown < names.size() ? fmt::format(" and {} more", names.size() - shown) : "", reason));
  }
  if (catalog.calls_counted_slowly != 0) {
    notes.push_back(fmt::format(
        "the arc table overflowed and could not grow: {} calls were counted by stopping the thread",
        catalog.calls_counted_slowly));
  }
}

void describe_timing(const ProbeCatalog& catalog, double rate, std::vector<std::string>& notes) {
  for (const auto& [abi, costs] : catalog.costs) {
    const int64_t cycles = costs.inside + costs.outside;
    notes.push_back(
        fmt::format("calibrated {}-bit probe cost: {:.1f} ns ({} cycles) a timed call, subtracted "
                    "from the times",
                    8 * word_size(abi), double(cycles) / rate * 1e9, cycles));
  }
  const auto estimates = std::count_if(
      catalog.functions.begin(), catalog.functions.end(),
      [](const auto& function) { return function.is_timed && has_estimated_times(function); });
  if (estimates != 0) {
    notes.push_back(fmt::format(
        "times taken through breakpoints are estimates: those of {} of the functions", estimates));
  }
  if (catalog.backward_steps != 0) {
    notes.push_back(fmt::format("{} negative differences of the time-stamp counter were discarded",
                                catalog.backward_steps));
  }
  if (catalog.lost_events != 0) {
    notes.push_back(
        fmt::format("{}{} entries and exits were not timed, for want of memory in the target",
                    kIncompleteNotePrefix, catalog.lost_events));
  }
  if (!cycle_counter_is_invariant()) {
    notes.emplace_back(
        "the time-stamp counter is not invariant here: seconds are only as steady as its rate");
  }
}

}  // namespace

CallInstrument::CallInstrument(const InstrumentContext& context, ProbeSettings settings,
                               std::optional<TraceSettings> trace)
    : engine_(std::make_shared<ProbeEngine>(context.loop, context.tracer, context.notes,
                                            code_reader_for(context.modules), std::move(settings))),
      history_(
          engine_->catalog(), context.builder,
          [id_of = context.thread_id](CallingThread thread) {
            return id_of({thread.pid, thread.tid});
          },
          trace) {
  engine_->set_call_observer(history_);
}

void CallInstrument::clear() {
  // First: the engine would confirm drafts whose ids are no longer the builder's.
  history_.clear();
  engine_->clear();
}

void CallInstrument::check(Binary& program, const CodeMap* running) {
  const ProbeCatalog& catalog = engine_->catalog();
  if (catalog.settings.has_timing()) {
    Access::of_command(abi_of_word_size(program.word_size())).can_time_calls().or_throw();
  }
  if (program.is_go() && !catalog.settings.patterns.empty()) {
    throw Error("cannot probe {}: {}", program.path(), can_move_code(program).reason());
  }
  std::vector<Binary*> loaded{&program};
  for (const CodeMapping& each :
       running != nullptr ? running->mappings() : std::vector<CodeMapping>()) {
    if (each.binary && !each.binary->is_program()) loaded.push_back(each.binary.get());
  }
  catalog.check_patterns(loaded);
}

double CallInstrument::cycles_per_second() const {
  const ClockPair latest = ClockPair::read(CLOCK_MONOTONIC_RAW);
  return double(latest.cycles - started_.cycles) /
         std::chrono::duration<double>(latest.time - started_.time).count();
}

void CallInstrument::contribute(ProfileBuilder& builder, bool is_final) {
  const ProbeCatalog& catalog = engine_->catalog();
  Recording& recording = builder.profile().recording;
  std::vector<std::string>& notes = recording.notes;
  add_calls(catalog, builder);
  if (!catalog.settings.patterns.empty()) describe_probes(catalog, notes);
  if (catalog.settings.has_timing()) {
    recording.cycles_per_second = cycles_per_second();
    describe_timing(catalog, recording.cycles_per_second, notes);
    history_.contribute(builder.profile());
  }
  notes.insert(notes.end(), catalog.problems.begin(), catalog.problems.end());
  if (!is_final) return;
  for (std::string& line : catalog.describe_unmatched_patterns()) notes.push_back(std::move(line));
}

}  // namespace sprof
