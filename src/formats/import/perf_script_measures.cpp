#include "formats/import/perf_script_measures.hpp"

#include <algorithm>

#include "formats/pprof/pprof_schema.hpp"
#include "profile/limits.hpp"
#include "profile/units.hpp"

namespace sprof::perf_script {
namespace {

// A hybrid processor has one event for each kind of core: "cpu_atom/cycles/P" gives "cycles:P".
std::string without_core_kind(std::string_view event) {
  for (const std::string_view pmu : {"cpu_core/", "cpu_atom/", "cpu_lowpower/"}) {
    const size_t slash = event.rfind('/');
    if (!event.starts_with(pmu) || slash < pmu.size()) continue;
    const std::string_view modifiers = event.substr(slash + 1);
    return fmt::format("{}{}{}", event.substr(pmu.size(), slash - pmu.size()),
                       modifiers.empty() ? "" : ":", modifiers);
  }
  return std::string(event);
}

// "cycles:ppp" and "cycles/period=1000/u" give "cycles". "cpu/event=0x3c/" has no shorter name.
std::string plain_name(std::string_view event) {
  const size_t colon = event.rfind(':');
  if (colon != event.npos && event.find_first_not_of("ukhIGHpPSDWebR", colon + 1) == event.npos) {
    event = event.substr(0, colon);
  }
  for (const std::string_view term : {"/period=", "/freq=", "/call-graph="}) {
    event = event.substr(0, event.find(term));
  }
  return std::string(event);
}

// An event can be given any name, but these mean something else in our pprof files.
bool is_reserved(std::string_view name) {
  return std::ranges::find(pprof::kColumns, name, &pprof::ValueType::type) !=
             pprof::kColumns.end() ||
         name == "sample" || name.ends_with(pprof::kSamplesSuffix) ||
         name.ends_with(pprof::kErrorSuffix);
}

}  // namespace

EventMeasures::EventMeasures(Recording& recording, double rate)
    : recording_(recording), rate_(rate) {
  recording_.measures[kCpuTime].is_recorded = false;
}

EventMeasures::Weight EventMeasures::weigh(std::string_view event, std::optional<uint64_t> period) {
  const auto [entry, is_new] = columns_.try_emplace(without_core_kind(event));
  if (columns_.size() > kMaxMeasures - kFirstAddedMeasure) {
    throw Error("it has more than {} kinds of event", kMaxMeasures - kFirstAddedMeasure);
  }
  if (is_new) entry->second = add_column(entry->first, period.has_value());
  return {entry->second.measure, period.value_or(entry->second.default_amount)};
}

EventMeasures::Column EventMeasures::add_column(const std::string& spelling, bool has_period) {
  std::string name = plain_name(spelling);
  const bool is_clock = name == "cpu-clock" || name == "task-clock";
  const bool is_tracepoint = name.find(':') != name.npos;  // Each hit is a sample.
  const bool is_unweighed = !has_period && !is_tracepoint;
  bool& has_time = recording_.measures[kCpuTime].is_recorded;
  if (!has_time && (is_unweighed ? rate_ > 0 : is_clock)) {
    has_time = true;
    return {kCpuTime, is_unweighed ? static_cast<uint64_t>(std::min(1e9 / rate_, 1e18)) : 0};
  }

  const std::string suffix = is_unweighed ? "-samples" : "";
  if (name.empty()) name = is_unweighed ? "perf" : "perf-events";
  // Two events can differ only in their modifiers, and their sum would mean nothing.
  if (recording_.find_measure(name + suffix) && !spelling.empty()) name = spelling;
  if (is_reserved(name)) name = fmt::format("perf-{}-events", name);
  while (recording_.find_measure(name + suffix)) name += '\'';
  if (is_unweighed && columns_.size() == 1) {
    recording_.notes.emplace_back(
        "the samples have no periods, so they are counted; to read them as time, give --rate HZ");
  }
  const bool is_time = !is_unweighed && (is_clock || name == "offcpu-time");
  return {recording_.add_measure({name + suffix, is_time ? "nanoseconds" : "count"})};
}

void EventMeasures::show(const std::string& name) {
  if (name.empty()) {
    recording_.shown = recording_.measures[kCpuTime].is_recorded ? kCpuTime : kFirstAddedMeasure;
    return;
  }
  std::optional<MeasureId> found = recording_.find_measure(name);
  for (const auto& [spelling, column] : columns_) {
    if (!found && (spelling == name || plain_name(spelling) == name)) found = column.measure;
  }
  if (!found) throw Error("{}", why_measure_is_missing(recording_, name));
  recording_.shown = *found;
}

}  // namespace sprof::perf_script
