#include "record/sample_store.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"

namespace sprof {
namespace {

constexpr const char* kOwnWorkMarker = "[sprof]";
constexpr const char* kHiddenSleepMarker = "[waiting, stack unknown]";

bool region_applies(const RegionRequest& region, const RecordedModule& module) {
  if (region.module_glob.empty()) return module.binary && module.binary->is_program();
  return module.matches(region.module_glob);
}

StackMethod stack_method_of(UnwindMethod method) {
  switch (method) {
    case UnwindMethod::Cfi: return StackMethod::Cfi;
    case UnwindMethod::FramePointer: return StackMethod::FramePointer;
    case UnwindMethod::Libunwind: return StackMethod::Libunwind;
    default: return StackMethod::LeafOnly;
  }
}

std::string cause_of_cut(WalkEnd end, std::string_view module, UnwindMethod method) {
  if (method == UnwindMethod::FramePointer && end == WalkEnd::NoRule) {
    return fmt::format("{} keeps no frame pointer there; --unwind cfi needs none", module);
  }
  switch (end) {
    case WalkEnd::StackMissing: return "they went beyond the copied stack";
    case WalkEnd::RegisterMissing: return "a register was not to be had";
    case WalkEnd::UnknownCode: return "they led to an address that is not code";
    case WalkEnd::TooDeep: return "they were too deep";
    default: return fmt::format("{} has neither unwind data nor frame pointers there", module);
  }
}

}  // namespace

SampleStore::SampleStore(const RecordOptions& options, const ModuleTable& modules)
    : options_(options), modules_(modules), region_has_module_(options.regions.size()) {
  builder_.profile().histogram = Histogram(options.counter_bits);
}

void SampleStore::clear() {
  Histogram histogram = std::move(builder_.profile().histogram);
  histogram.clear_counts();
  builder_ = {};
  builder_.profile().histogram = std::move(histogram);
  entries_.clear();
  stacks_ = StackInterner(builder_);
  delays_.clear();
  cuts_.clear();
  elapsed_ = {};
  queued_without_stack_ = {};
  sample_count_ = 0;
  lost_cpu_ = {};
}

ThreadId SampleStore::add_thread(ProfiledThread thread) {
  builder_.profile().threads.push_back(std::move(thread));
  return static_cast<ThreadId>(builder_.profile().threads.size() - 1);
}

StackId SampleStore::intern(std::span<const Frame> frames, WalkEnd end) {
  return stacks_.intern(frames, end != WalkEnd::Complete);
}

StackId SampleStore::with_marker(StackId stack, const std::string& name) {
  return builder_.profile().stacks.push(stack, builder_.marker(name));
}

size_t SampleStore::entry_for(ThreadId thread, StackId stack, ThreadState state) {
  std::vector<Sample>& samples = builder_.profile().samples;
  const auto [entry, is_new] = entries_.try_emplace({thread, stack, state}, samples.size());
  if (is_new) {
    samples.push_back({.thread = thread, .stack = stack, .state = state});
    stacks_.count_new_sample();
  }
  return entry->second;
}

void SampleStore::add_cpu(ThreadId thread, StackId stack, ThreadState state, nanoseconds cpu,
                          Frame leaf) {
  Profile& profile = builder_.profile();
  Sample& sample = profile.samples[entry_for(thread, stack, state)];
  sample.count += 1;
  sample.cpu += cpu;
  ++sample_count_;
  add_regions_of_new_modules();
  profile.histogram.count(leaf.module, leaf.address);
  if (!options_.wall_time) return;
  Delays& delays = delays_[thread];
  delays.queued.add_sample(stack, cpu);
  delays.stopped.add_sample(stack, cpu);
  if (delays.queued.is_full(options_.period())) place_delays(thread, delays);
}

void SampleStore::add_running(ThreadId thread, std::span<const Frame> frames, WalkEnd end,
                              ThreadState state, nanoseconds cpu) {
  if (frames.empty()) {
    return add_cpu(thread, with_marker(kEmptyStack, "[exec and exit]"), state, cpu, {});
  }
  add_cpu(thread, intern(frames, end), state, cpu, frames.front());
  if (end != WalkEnd::Complete && end != WalkEnd::NotAttempted) {
    ++cuts_[{end, end == WalkEnd::NoRule ? frames.back().module : kNoModule}];
  }
}

void SampleStore::add_own_work(ThreadId thread, nanoseconds cpu) {
  add_cpu(thread, with_marker(kEmptyStack, kOwnWorkMarker), ThreadState::Running, cpu, {});
}

size_t SampleStore::add_sleep(ThreadId thread, std::span<const Frame> frames, WalkEnd end,
                              std::string_view call) {
  const std::string leaf = call.empty() ? "[stopped or paging]" : fmt::format("[syscall {}]", call);
  const StackId stack =
      frames.empty() ? with_marker(kEmptyStack, kOwnWorkMarker) : intern(frames, end);
  return entry_for(thread, with_marker(stack, leaf), ThreadState::Waiting);
}

size_t SampleStore::add_hidden_sleep(ThreadId thread) {
  const StackId root = with_marker(kEmptyStack, kTruncatedMarker);
  return entry_for(thread, with_marker(root, kHiddenSleepMarker), ThreadState::Waiting);
}

void SampleStore::add_runnable(ThreadId thread, StackId stack, nanoseconds time) {
  if (stack == kEmptyStack) {
    stack = with_marker(kEmptyStack, kTruncatedMarker);
    queued_without_stack_ += time;
  }
  add_waiting(entry_for(thread, with_marker(stack, kWaitingForCpuMarker), ThreadState::Runnable),
              time);
}

void SampleStore::add_own_stop(ThreadId thread, StackId stack, nanoseconds time) {
  if (stack == with_marker(kEmptyStack, kOwnWorkMarker)) stack = kEmptyStack;
  add_waiting(entry_for(thread, with_marker(stack, kOwnWorkMarker), ThreadState::Waiting), time);
}

void SampleStore::add_delay(ThreadId thread, Delay delay, std::optional<size_t> sleep,
                            nanoseconds time) {
  const Profile& profile = builder_.profile();
  const StackId stack = sleep ? profile.stacks.caller(profile.samples[*sleep].stack) : kEmptyStack;
  delay == Delay::WaitingForCpu ? add_runnable(thread, stack, time)
                                : add_own_stop(thread, stack, time);
}

void SampleStore::add_delay_in_run(ThreadId thread, Delay delay, nanoseconds time) {
  Delays& delays = delays_[thread];
  (delay == Delay::WaitingForCpu ? delays.queued : delays.stopped).add_delay(time);
}

void SampleStore::add_progress(ThreadId thread, nanoseconds running) {
  if (running.count() <= 0) return;
  Delays& delays = delays_[thread];
  delays.queued.add_running(running);
  delays.stopped.add_running(running);
  if (delays.queued.is_full(options_.period())) place_delays(thread, delays);
}

void SampleStore::place_delays(ThreadId thread, Delays& delays) {
  delays.queued.close(options_.period(),
                      [&](StackId stack, nanoseconds time) { add_runnable(thread, stack, time); });
  delays.stopped.close(options_.period(),
                       [&](StackId stack, nanoseconds time) { add_own_stop(thread, stack, time); });
}

void SampleStore::end_thread(ThreadId thread) {
  if (auto delays = delays_.extract(thread)) place_delays(thread, delays.mapped());
}

void SampleStore::add_lost(uint64_t count, nanoseconds cpu) {
  builder_.profile().recording.lost_samples += count;
  lost_cpu_ += cpu;
}

void SampleStore::add_regions_of_new_modules() {
  Histogram& histogram = builder_.profile().histogram;
  for (; modules_with_regions_ < modules_.modules().size(); ++modules_with_regions_) {
    const auto id = static_cast<ModuleId>(modules_with_regions_);
    const RecordedModule& module = modules_.modules()[id];
    for (size_t index = 0; index < options_.regions.size(); ++index) {
      const RegionRequest& region = options_.regions[index];
      if (!region_applies(region, module)) continue;
      histogram.add_region(id, region.range, region.scale);
      region_has_module_[index] = true;
    }
    if (!options_.regions.empty()) continue;
    const uint32_t scale = two_byte_bin_scale(options_.counter_bits);
    if (!module.binary) {
      // Further mappings may follow anywhere.
      histogram.add_region(id, {ElfAddress(0), ElfAddress(uint64_t{1} << 47)}, scale);
      continue;
    }
    for (const Segment& segment : module.binary->segments()) {
      if (segment.executable) histogram.add_region(id, segment.range, scale);
    }
  }
}

// The first gap is for what has no other name.
void SampleStore::add_cpu_gaps(Profile& profile, CpuTimes kernel, bool sees_system_time) const {
  nanoseconds uncovered = kernel.total - lost_cpu_;
  for (const Sample& sample : profile.samples) uncovered -= sample.cpu;
  uncovered = std::max(uncovered, nanoseconds(0));
  const nanoseconds system =
      sees_system_time ? nanoseconds(0) : std::clamp(kernel.system, nanoseconds(0), uncovered);
  profile.gaps = {{"[unsampled]", uncovered - system},
                  {"[unsampled system time]", system},
                  {"[lost samples]", lost_cpu_}};
}

// Nothing is scaled: a sample's wall time is its CPU time, and what is left over is a gap.
void SampleStore::complete_wall_time(Profile& profile) const {
  profile.recording.has_runnable_time = !check_thread_visibility(gettid()).times_obstacle;
  const nanoseconds period = options_.period();
  nanoseconds unseen = elapsed_;
  for (Sample& sample : profile.samples) {
    if (sample.count == 0) {
      sample.count = static_cast<uint64_t>((sample.wall + period - nanoseconds(1)) / period);
    }
    sample.wall += sample.cpu;
    unseen -= sample.wall;
  }
  std::erase_if(profile.samples, [](const Sample& sample) { return sample.count == 0; });
  for (Gap& gap : profile.gaps) unseen -= gap.wall = gap.cpu;
  profile.gaps.front().wall += std::max(unseen, nanoseconds(0));
  if (queued_without_stack_ > std::max(elapsed_ / 20, 10 * period)) {
    profile.recording.notes.emplace_back(
        "some waiting for a CPU has no stack, since no sample shows where the thread left its CPU; "
        "--clock ptrace sees that");
  }
}

void SampleStore::explain_cut_stacks(Profile& profile) const {
  if (auto note = stacks_.note()) profile.recording.notes.push_back(std::move(*note));
  for (const auto& [cause, count] : cuts_) {
    if (count * 100 < sample_count_ || count < 3) continue;
    const std::string_view module =
        cause.second == kNoModule ? "the code" : file_name(modules_.modules()[cause.second].path);
    profile.recording.notes.push_back(fmt::format(
        "{} stacks are cut because {}", count, cause_of_cut(cause.first, module, options_.unwind)));
  }
}

ProfileBuilder SampleStore::reconciled(CpuTimes kernel, bool sees_system_time) {
  add_regions_of_new_modules();
  for (auto& [thread, delays] : delays_) place_delays(thread, delays);
  ProfileBuilder copy = builder_;
  Profile& profile = copy.profile();
  profile.recording.kernel_cpu = kernel.total;
  profile.recording.start = start_;
  profile.recording.unwinder = name_of(stack_method_of(options_.unwind));
  profile.recording.is_wall_time = options_.wall_time;
  if (options_.frequency == 0) return copy;

  add_cpu_gaps(profile, kernel, sees_system_time);
  if (options_.wall_time) complete_wall_time(profile);
  std::erase_if(profile.gaps,
                [](const Gap& gap) { return gap.cpu.count() == 0 && gap.wall.count() == 0; });

  explain_cut_stacks(profile);
  const auto is_i386 = [](const RecordedModule& module) {
    return module.binary && module.binary->word_size() == 4;
  };
  if (options_.unwind == UnwindMethod::Libunwind &&
      std::any_of(modules_.modules().begin(), modules_.modules().end(), is_i386)) {
    profile.recording.notes.emplace_back(
        "libunwind serves x86-64 only, so i386 stacks were unwound by cfi");
  }
  for (size_t index = 0; index < region_has_module_.size(); ++index) {
    if (region_has_module_[index]) continue;
    profile.recording.notes.push_back(
        fmt::format("--region: no module matched '{}'", options_.regions[index].module_glob));
  }
  return copy;
}

}  // namespace sprof
