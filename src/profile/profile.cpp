#include "profile/profile.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "profile/limits.hpp"

namespace sprof {

ProbedFunction::Timing& ProbedFunction::Timing::operator+=(const Timing& other) {
  exits += other.exits;
  calls_out += other.calls_out;
  returns_in += other.returns_in;
  total_cycles += other.total_cycles;
  self_cycles += other.self_cycles;
  is_estimate |= other.is_estimate;
  durations += other.durations;
  complete_from = std::max(complete_from, other.complete_from);
  return *this;
}

bool Recording::is_incomplete() const {
  return std::ranges::any_of(
      notes, [](const std::string& note) { return note.starts_with(kIncompleteNotePrefix); });
}

std::optional<MeasureId> Recording::find_measure(std::string_view name) const {
  for (MeasureId id = 0; id < measure_count(); ++id) {
    if (measures[id].is_recorded && measures[id].name == name) return id;
  }
  return std::nullopt;
}

std::optional<MeasureId> Recording::find_blocks() const {
  const std::optional<MeasureId> id = find_measure(block_measure().name);
  return id && measures[*id].unit == block_measure().unit ? id : std::nullopt;
}

MeasureId Recording::add_measure(const Measure& measure) {
  auto known = std::ranges::find_if(measures, [&](const Measure& each) {
    return each.name == measure.name && each.unit == measure.unit;
  });
  if (known == measures.end()) {
    if (measures.size() == kMaxMeasures) throw Error("it has more than {} measures", kMaxMeasures);
    known = measures.insert(known, measure);
  }
  known->is_recorded = true;
  known->is_estimate |= measure.is_estimate;
  return static_cast<MeasureId>(known - measures.begin());
}

MeasureId default_measure(const Profile& profile) {
  const Recording& recording = profile.recording;
  if (recording.has_wall_time()) return kWallTime;
  const bool has_time = std::ranges::any_of(
      profile.samples, [](const Sample& sample) { return sample.values.cpu.count() > 0; });
  return has_time || recording.measures.size() == kFirstAddedMeasure ? kCpuTime
                                                                     : kFirstAddedMeasure;
}

LocationId Profile::add_marker(const std::string& name) {
  const Marker marker = marker_named(name);
  functions.push_back({.name = name,
                       .system_name = name,
                       .kind = marker == Marker::None ? FrameKind::Native : FrameKind::Marker,
                       .marker = marker});
  locations.push_back({.lines = {{static_cast<FunctionId>(functions.size() - 1)}}});
  return static_cast<LocationId>(locations.size() - 1);
}

void Profile::remove_samples_if(const std::function<bool(const Sample&)>& is_unwanted) {
  constexpr SampleId kRemoved = UINT32_MAX;
  std::vector<SampleId> new_ids;
  new_ids.reserve(samples.size());
  SampleId kept = 0;
  for (const Sample& sample : samples) new_ids.push_back(is_unwanted(sample) ? kRemoved : kept++);
  if (kept == samples.size()) return;
  for (SampleId id = 0; id < new_ids.size(); ++id) {
    if (new_ids[id] < id) samples[new_ids[id]] = std::move(samples[id]);
  }
  samples.resize(kept);
  overview.reset();
  const EventTable old_events = std::exchange(events, events.blank_copy());
  for (Event event : old_events) {
    event.sample = new_ids[event.sample];
    if (event.sample != kRemoved) events.add(event, samples);
  }
}

void Profile::forget_times() {
  recording.has_times = false;
  events = {};
  overview.reset();
  slow_calls.clear();
  trace = {};
  gauges.clear();
  for (ProbedFunction& function : probed_functions) {
    if (function.timing) function.timing->durations = {};
  }
}

void Profile::keep_only_cpu_time() {
  recording.measures[kWallTime].is_recorded = false;
  if (recording.shows_wall_time()) recording.shown = kCpuTime;
  remove_samples_if([](const Sample& sample) {
    const bool is_off_cpu =
        sample.state == ThreadState::Waiting || sample.state == ThreadState::Runnable;
    return is_off_cpu && sample.values.cpu.count() == 0 && sample.values.added.empty();
  });
}

void Profile::for_each_executed(const std::function<void(LocationId, uint64_t)>& visit) const {
  const std::optional<MeasureId> blocks = recording.find_blocks();
  if (!blocks) return;
  for (const Sample& sample : samples) {
    const auto count = static_cast<uint64_t>(sample.values[*blocks].amount);
    if (count > 0 && sample.stack != kEmptyStack) visit(stacks.leaf(sample.stack), count);
  }
}

std::string Profile::module_name(ModuleId module) const {
  return module == kNoModule ? "" : std::string(file_name(modules[module].path));
}

std::optional<ModuleId> Profile::main_executable() const {
  // A sample in a library belongs to the program that called it.
  std::vector<ModuleId> program_of(stacks.size(), kNoModule);
  for (StackId stack = 0; stack < stacks.size(); ++stack) {
    const ModuleId module = locations[stacks.leaf(stack)].module;
    if (module != kNoModule && modules[module].is_program) {
      program_of[stack] = module;
    } else if (stacks.caller(stack) != kEmptyStack) {
      program_of[stack] = program_of[stacks.caller(stack)];
    }
  }
  std::vector<std::tuple<uint64_t, uint64_t>> scores(modules.size());
  for (const Sample& sample : samples) {
    if (sample.stack == kEmptyStack || program_of[sample.stack] == kNoModule) continue;
    const Value value = value_of(sample);
    std::get<0>(scores[program_of[sample.stack]]) +=
        recording.measure().is_counted ? static_cast<uint64_t>(value.amount) : value.samples;
  }
  for (const Arc& arc : arcs) {
    const ModuleId module = locations[arc.callee].module;
    if (module != kNoModule) std::get<1>(scores[module]) += arc.calls;
  }
  // On a tie the later program wins: the earlier is a wrapper that executed it.
  std::optional<ModuleId> best;
  for (ModuleId module = 0; module < modules.size(); ++module) {
    if (modules[module].is_program && (!best || scores[module] >= scores[*best])) best = module;
  }
  return !best && modules.size() == 1 ? 0 : best;
}

}  // namespace sprof
