#include "profile/merge.hpp"

#include <algorithm>
#include <utility>

#include "profile/limits.hpp"
#include "profile/totals.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

// Gives the index of the row with this key, adding the row if it is the first.
template <typename Row>
uint32_t intern_row(auto& indexes, const auto& key, std::vector<Row>& rows, auto make_row) {
  const auto [entry, is_new] = indexes.try_emplace(key, static_cast<uint32_t>(rows.size()));
  if (is_new) rows.push_back(make_row());
  return static_cast<uint32_t>(entry->second);
}

void append_key(std::string& key, const std::string& text) {
  key.append(text.c_str(), text.size() + 1);
}

void append_key(std::string& key, uint64_t number) {
  key.append(reinterpret_cast<const char*>(&number), sizeof number);
}

ModuleId moved_module(const std::vector<ModuleId>& modules, ModuleId module) {
  return module == kNoModule ? kNoModule : modules[module];
}

template <typename Method>
void keep_if_same(Method& ours, Method theirs) {
  if (ours != theirs) ours = Method::Mixed;
}

// CPU time and wall time can be added, as CPU time.
bool show_the_same(const Recording& one, const Recording& other) {
  if (one.shown < kFirstAddedMeasure && other.shown < kFirstAddedMeasure) return true;
  return one.measure().name == other.measure().name && one.measure().unit == other.measure().unit;
}

}  // namespace

void ProfileSum::add(Profile profile, const std::string& file) {
  notes_.add(profile.recording.notes, file);
  if (++count_ == 1) {
    first_ = std::move(profile);
    return;
  }
  if (count_ == 2) absorb(std::exchange(first_, {}));
  absorb(profile);
}

void ProfileSum::absorb(const Profile& profile) {
  add_recording(profile.recording, profile.has_calls());
  add_measures(profile.recording);
  const std::vector<ModuleId> modules = add_modules(profile);
  ids_.locations = add_locations(profile, modules);
  add_samples(profile);
  ids_.label_sets = add_label_sets(profile);
  add_gaps(profile);
  add_calls(profile);
  add_transfers(profile);
  timeline_.add(profile, ids_, sum_);
  sum_.histogram.merge(profile.histogram, modules);
}

void ProfileSum::add_recording(const Recording& recording, bool has_calls) {
  with_calls_ += has_calls ? 1 : 0;
  Recording& sum = sum_.recording;
  if (absorbed_++ == 0) {
    sum = recording;
    sum.run_id.clear();
    shared_labels_ = std::exchange(sum.labels, {});
    return;
  }
  if (!show_the_same(sum, recording)) {
    throw Error("it measures {} and the files before it measure {}, which cannot be added",
                measure_name(recording), measure_name(sum));
  }
  has_other_commands_ |= sum.command != recording.command;
  keep_if_same(sum.clock, recording.clock);
  keep_if_same(sum.unwinder, recording.unwinder);
  if (sum.frequency != recording.frequency) sum.frequency = 0;
  if (sum.cycles_per_second == 0) sum.cycles_per_second = recording.cycles_per_second;
  sum.has_runnable_time |= recording.has_runnable_time;
  sum.has_kernel_time &= recording.has_kernel_time;
  sum.is_filtered |= recording.is_filtered;
  sum.is_checkpoint |= recording.is_checkpoint;
  sum.start = std::min(sum.start, recording.start);
  const auto capped_sum = [](nanoseconds a, nanoseconds b) {
    return std::min(a + b, nanoseconds(kMaxSum));
  };
  sum.duration = capped_sum(sum.duration, recording.duration);
  sum.lost_samples += recording.lost_samples;
  for (const auto total : {&Recording::kernel_cpu, &Recording::stopped}) {
    const auto ours = std::exchange(sum.*total, std::nullopt);
    if (ours && recording.*total) sum.*total = capped_sum(*ours, *(recording.*total));
  }
  std::erase_if(shared_labels_, [&](const auto& label) {
    const auto theirs = recording.labels.find(label.first);
    return theirs == recording.labels.end() || theirs->second != label.second;
  });
}

void ProfileSum::add_measures(const Recording& recording) {
  ids_.measures.clear();
  for (const Measure& measure : recording.measures) {
    const auto own_id = static_cast<MeasureId>(ids_.measures.size());
    ids_.measures.push_back(measure.is_recorded ? sum_.recording.add_measure(measure)
                                                : std::min(own_id, kWallTime));
    measure_totals_.resize(sum_.recording.measures.size());
    if (measure.is_recorded) ++measure_totals_[ids_.measures.back()].profiles;
  }
}

void ProfileSum::add_values(Values& sum, const Values& values) {
  for (MeasureId id = 0; id < values.measure_count(); ++id) {
    Value value = values[id];
    if (id == kCpuTime) value.samples = 0;  // They come with wall time.
    int64_t& total = measure_totals_[ids_.measures[id]].amount;
    if (value.amount > kMaxSum - total) throw Error("the profiles add up to more than 2^62");
    total += value.amount;
    sum.add(ids_.measures[id], value);
  }
}

std::vector<ModuleId> ProfileSum::add_modules(const Profile& profile) {
  std::vector<ModuleId> ids;
  for (const Module& module : profile.modules) {
    // The same build may lie at another path on each machine.
    std::string key = module.build_id.empty() ? "path " + module.path : "id " + module.build_id;
    append_key(key, module.has_file_offsets ? 1 : 0);
    ids.push_back(intern_row(modules_, key, sum_.modules, [&] { return module; }));
  }
  return ids;
}

std::vector<LocationId> ProfileSum::add_locations(const Profile& profile,
                                                  const std::vector<ModuleId>& modules) {
  std::string key;
  std::vector<FunctionId> functions;
  for (const Function& function : profile.functions) {
    key.clear();
    append_key(key, function.name);
    append_key(key, function.source_name);
    append_key(key, function.file);
    append_key(key, uint64_t{moved_module(modules, function.module)} << 32 | function.start_line);
    append_key(key, function.start.value);
    functions.push_back(intern_row(functions_, key, sum_.functions, [&] {
      Function moved = function;
      moved.module = moved_module(modules, function.module);
      return moved;
    }));
  }

  std::vector<LocationId> ids;
  for (const Location& location : profile.locations) {
    key.clear();
    append_key(key, moved_module(modules, location.module));
    append_key(key, location.address.value);
    for (const SourceLine& line : location.lines) {
      append_key(key, uint64_t{functions[line.function]} << 32 | line.line);
    }
    ids.push_back(intern_row(locations_, key, sum_.locations, [&] {
      Location moved = location;
      moved.module = moved_module(modules, location.module);
      for (SourceLine& line : moved.lines) line.function = functions[line.function];
      return moved;
    }));
  }
  return ids;
}

void ProfileSum::add_samples(const Profile& profile) {
  std::vector<ThreadId>& threads = ids_.threads;
  threads.clear();
  ids_.samples.clear();
  for (ProfiledThread thread : profile.threads) {
    thread.labels.insert(profile.recording.labels.begin(), profile.recording.labels.end());
    threads.push_back(intern_row(threads_, thread, sum_.threads, [&] { return thread; }));
  }
  std::vector<StackId> stacks;
  const auto moved = [&](StackId stack) { return stack == kEmptyStack ? stack : stacks[stack]; };
  for (StackId stack = 0; stack < profile.stacks.size(); ++stack) {
    stacks.push_back(sum_.stacks.push(moved(profile.stacks.caller(stack)),
                                      ids_.locations[profile.stacks.leaf(stack)]));
  }
  check_frame_count(sum_.stacks.size());

  for (const Sample& sample : profile.samples) {
    const Sample row{threads[sample.thread], moved(sample.stack), sample.state,
                     sample.lock_holder == kNoThread ? kNoThread : threads[sample.lock_holder]};
    const SampleId id = samples_.intern(row);
    if (id == sum_.samples.size()) sum_.samples.push_back(row);
    add_values(sum_.samples[id].values, sample.values);
    ids_.samples.push_back(id);
  }
}

std::vector<LabelSetId> ProfileSum::add_label_sets(const Profile& profile) {
  std::vector<LabelSetId> ids;
  for (Labels labels : profile.label_sets) {
    labels.insert(profile.recording.labels.begin(), profile.recording.labels.end());
    ids.push_back(intern_row(label_sets_, labels, sum_.label_sets, [&] { return labels; }));
  }
  return ids;
}

void ProfileSum::add_gaps(const Profile& profile) {
  for (const Gap& gap : profile.gaps) {
    const LabelSetId labels = ids_.label_sets[gap.labels];
    Gap& sum = sum_.gaps[intern_row(gaps_, std::pair(gap.name, labels), sum_.gaps,
                                    [&] { return Gap{.name = gap.name, .labels = labels}; })];
    add_values(sum.values, gap.values);
  }
}

void ProfileSum::add_calls(const Profile& profile) {
  // Machines count cycles at different rates; the sum keeps the first.
  const double theirs = profile.recording.cycles_per_second;
  const long double scale = theirs > 0 ? sum_.recording.cycles_per_second / theirs : 1;
  const auto rescaled = [&](uint64_t cycles) {
    return static_cast<uint64_t>(std::min<long double>(cycles * scale, kMaxSum));
  };
  for (const Arc& arc : profile.arcs) {
    const Arc moved{.call_site = ids_.locations[arc.call_site],
                    .callee = ids_.locations[arc.callee],
                    .labels = ids_.label_sets[arc.labels]};
    const uint32_t index =
        arcs_.intern(arc_ends_.intern(moved.call_site, moved.callee), moved.labels);
    if (index == sum_.arcs.size()) sum_.arcs.push_back(moved);
    Arc& sum = sum_.arcs[index];
    sum.calls += arc.calls;
    if (arc.timed_cycles) {
      sum.timed_cycles = sum.timed_cycles.value_or(0) + rescaled(*arc.timed_cycles);
    }
  }
  for (const ProbedFunction& function : profile.probed_functions) {
    const ProbedFunction moved{.entry = ids_.locations[function.entry],
                               .labels = ids_.label_sets[function.labels]};
    const uint32_t index = probed_functions_.intern(moved.entry, moved.labels);
    if (index == sum_.probed_functions.size()) sum_.probed_functions.push_back(moved);
    ProbedFunction& sum = sum_.probed_functions[index];
    sum.calls += function.calls;
    if (!function.timing) continue;
    ProbedFunction::Timing timing = *function.timing;
    timing.total_cycles = rescaled(timing.total_cycles);
    timing.self_cycles = rescaled(timing.self_cycles);
    if (!sum.timing) sum.timing = ProbedFunction::Timing();
    *sum.timing += timing;
  }
}

void ProfileSum::add_transfers(const Profile& profile) {
  for (const Transfer& transfer : profile.transfers) {
    const Transfer moved{ids_.locations[transfer.from], ids_.locations[transfer.to], 0,
                         ids_.label_sets[transfer.labels]};
    const uint32_t index = transfers_.intern(arc_ends_.intern(moved.from, moved.to), moved.labels);
    if (index == sum_.transfers.size()) sum_.transfers.push_back(moved);
    sum_.transfers[index].count += transfer.count;
  }
}

Profile ProfileSum::take() {
  if (count_ <= 1) return std::move(first_);
  Recording& recording = sum_.recording;
  constexpr std::string_view kOthers = " and others";  // A sum may be added to again.
  if (has_other_commands_ && !recording.command.ends_with(kOthers)) recording.command += kOthers;
  recording.labels = shared_labels_;
  for (const auto& label : shared_labels_) {
    for (ProfiledThread& thread : sum_.threads) thread.labels.erase(label.first);
    for (Labels& labels : sum_.label_sets) labels.erase(label.first);
  }
  recording.notes = notes_.notes();
  recording.notes.insert(recording.notes.begin(), fmt::format("the sum of {} profiles", count_));
  if (with_calls_ != 0 && with_calls_ != count_) {
    recording.notes.push_back(fmt::format("calls were counted in only {} of them", with_calls_));
  }
  timeline_.finish(sum_);
  if (const size_t some = measure_totals_[kWallTime].profiles; some != 0 && some != count_) {
    sum_.keep_only_cpu_time();
    recording.notes.push_back(
        fmt::format("only {} of them have wall time, so CPU time is shown", some));
  }
  for (MeasureId id = kFirstAddedMeasure; id < recording.measure_count(); ++id) {
    if (measure_totals_[id].profiles == count_) continue;
    recording.notes.push_back(fmt::format("only {} of them have {}", measure_totals_[id].profiles,
                                          recording.measures[id].name));
  }
  check_sums_fit(sum_);
  return std::move(sum_);
}

}  // namespace sprof
