#include "record/sample_store.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"

namespace sprof {
namespace {

// The parts of one wait are timed by separate readings of the clock.
constexpr std::chrono::microseconds kLongestBreakInWait(50);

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
  builder_.profile().recording.measures[kWallTime].is_recorded = options.wall_time;
}

void SampleStore::clear() {
  builder_.clear();
  open_waits_.clear();
  delays_.clear();
  cuts_.clear();
  elapsed_ = {};
  queued_without_stack_ = {};
  sample_count_ = 0;
  lost_cpu_ = {};
}

std::span<const Frame> SampleStore::user_part(std::span<const Frame> frames) const {
  while (!frames.empty() && modules_.is_kernel(frames.front().module)) frames = frames.subspan(1);
  return frames;
}

StackId SampleStore::user_part(StackId stack) {
  const Profile& profile = builder_.profile();
  while (stack != kEmptyStack &&
         modules_.is_kernel(profile.locations[profile.stacks.leaf(stack)].module)) {
    stack = profile.stacks.caller(stack);
  }
  return stack;
}

StackId SampleStore::stack_of(std::span<const Frame> frames, WalkEnd end) {
  if (!user_part(frames).empty()) return builder_.stack(frames, end != WalkEnd::Complete);
  return builder_.with_frames(builder_.with_marker(kEmptyStack, Marker::ExecAndExit), frames);
}

void SampleStore::add_cpu(ThreadId thread, StackId stack, ThreadState state, nanoseconds cpu,
                          Instant time, Frame leaf) {
  builder_.add(thread, stack, kCpuTime, {cpu.count(), 1}, time, state);
  ++sample_count_;
  add_regions_of_new_modules();
  builder_.profile().histogram.count(leaf.module, leaf.address);
  if (!options_.wall_time) return;
  Delays& delays = delays_[thread];
  // A delay is put on the samples around it, which say nothing of where in the kernel it began.
  const StackId place = user_part(stack);
  delays.queued.add_sample(place, cpu, time);
  delays.stopped.add_sample(place, cpu, time);
  if (delays.queued.is_full(options_.period())) place_delays(thread, delays);
}

void SampleStore::add_running(ThreadId thread, std::span<const Frame> frames, WalkEnd end,
                              ThreadState state, nanoseconds cpu, Instant time) {
  const std::span<const Frame> user = user_part(frames);
  add_cpu(thread, stack_of(frames, end), state, cpu, time, user.empty() ? Frame() : user.front());
  if (!user.empty() && end != WalkEnd::Complete && end != WalkEnd::NotAttempted) {
    // Python frames, which have no stack pointer, may go on where the walk ended.
    const auto last = std::find_if(frames.rbegin(), frames.rend() - 1,
                                   [](const Frame& frame) { return frame.sp != RuntimeAddress(); });
    ++cuts_[{end, end == WalkEnd::NoRule ? last->module : kNoModule}];
  }
}

void SampleStore::add_own_work(ThreadId thread, nanoseconds cpu, Instant time) {
  const StackId stack = builder_.with_marker(kEmptyStack, Marker::OwnWork);
  add_cpu(thread, stack, ThreadState::Running, cpu, time, {});
}

void SampleStore::add_event(ThreadId thread, std::span<const Frame> frames, WalkEnd end,
                            MeasureId measure, int64_t amount, Instant time, ThreadState state) {
  builder_.add(thread, stack_of(frames, end), measure, {amount, 1}, time, state);
}

WaitId SampleStore::add_sleep(ThreadId thread, std::span<const Frame> frames, WalkEnd end,
                              std::string_view call) {
  StackId stack =
      frames.empty() ? builder_.with_marker(kEmptyStack, Marker::OwnWork) : stack_of(frames, end);
  stack = call.empty() ? builder_.with_marker(stack, Marker::StoppedOrPaging)
                       : builder_.with_marker(stack, fmt::format("[syscall {}]", call));
  return builder_.row({thread, stack, ThreadState::Waiting});
}

WaitId SampleStore::add_hidden_sleep(ThreadId thread) {
  const StackId root = builder_.with_marker(kEmptyStack, Marker::Truncated);
  return builder_.row(
      {thread, builder_.with_marker(root, Marker::HiddenSleep), ThreadState::Waiting});
}

WaitId SampleStore::with_lock_holder(WaitId sleep, ThreadId holder) {
  const Sample& sample = builder_.profile().samples[sleep];
  return builder_.row({sample.thread, sample.stack, sample.state, holder});
}

void SampleStore::add_waiting(WaitId sleep, nanoseconds length, Instant end) {
  if (length.count() <= 0) return;
  Sample& sample = builder_.profile().samples[sleep];
  sample.values.wall += length;
  const Event part{std::max(builder_.since_start(end - length), nanoseconds(0)), length.count(),
                   static_cast<SampleId>(sleep), kWallTime};
  Event& open = open_waits_[sample.thread];
  if (open.amount > 0 && open.sample == sleep &&
      part.time <= open.extent().end + kLongestBreakInWait) {
    open.time = std::min(open.time, part.time);
    open.amount += part.amount;
  } else {
    builder_.add_event(std::exchange(open, part));
  }
}

void SampleStore::add_runnable(ThreadId thread, StackId stack, nanoseconds length, Instant end) {
  if (stack == kEmptyStack) {
    stack = builder_.with_marker(kEmptyStack, Marker::Truncated);
    queued_without_stack_ += length;
  }
  stack = builder_.with_marker(stack, Marker::WaitingForCpu);
  add_waiting(builder_.row({thread, stack, ThreadState::Runnable}), length, end);
}

void SampleStore::add_own_stop(ThreadId thread, StackId stack, nanoseconds length, Instant end) {
  if (stack == builder_.with_marker(kEmptyStack, Marker::OwnWork)) stack = kEmptyStack;
  stack = builder_.with_marker(stack, Marker::OwnWork);
  add_waiting(builder_.row({thread, stack, ThreadState::Waiting}), length, end);
}

void SampleStore::add_delay(ThreadId thread, Delay delay, std::optional<WaitId> sleep,
                            nanoseconds length, Instant end) {
  const Profile& profile = builder_.profile();
  const StackId stack = sleep ? profile.stacks.caller(profile.samples[*sleep].stack) : kEmptyStack;
  delay == Delay::WaitingForCpu ? add_runnable(thread, stack, length, end)
                                : add_own_stop(thread, stack, length, end);
}

void SampleStore::add_delay_in_run(ThreadId thread, Delay delay, nanoseconds length, Instant end) {
  Delays& delays = delays_[thread];
  (delay == Delay::WaitingForCpu ? delays.queued : delays.stopped).add_delay(length, end);
}

void SampleStore::add_progress(ThreadId thread, nanoseconds running) {
  if (running.count() <= 0) return;
  Delays& delays = delays_[thread];
  delays.queued.add_running(running);
  delays.stopped.add_running(running);
  if (delays.queued.is_full(options_.period())) place_delays(thread, delays);
}

void SampleStore::place_delays(ThreadId thread, Delays& delays) {
  delays.queued.close(options_.period(), [&](StackId stack, nanoseconds length, Instant end) {
    add_runnable(thread, stack, length, end);
  });
  delays.stopped.close(options_.period(), [&](StackId stack, nanoseconds length, Instant end) {
    add_own_stop(thread, stack, length, end);
  });
}

void SampleStore::end_thread(ThreadId thread) {
  if (auto delays = delays_.extract(thread)) place_delays(thread, delays.mapped());
  if (auto wait = open_waits_.extract(thread)) builder_.add_event(wait.mapped());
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
    if (module.kind == FrameKind::Kernel || module.kind == FrameKind::Python) continue;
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
  for (const Sample& sample : profile.samples) uncovered -= sample.values.cpu;
  uncovered = std::max(uncovered, nanoseconds(0));
  const nanoseconds system =
      sees_system_time ? nanoseconds(0) : std::clamp(kernel.system, nanoseconds(0), uncovered);
  const auto gap = [](Marker marker, nanoseconds cpu) {
    return Gap{std::string(name_of(marker)), {.cpu = cpu}};
  };
  profile.gaps = {gap(Marker::Unsampled, uncovered - system),
                  gap(Marker::UnsampledSystemTime, system), gap(Marker::LostSamples, lost_cpu_)};
}

// Nothing is scaled: a sample's wall time is its CPU time, and what is left over is a gap.
void SampleStore::complete_wall_time(Profile& profile) const {
  profile.recording.has_runnable_time = !check_thread_visibility(gettid()).times_obstacle;
  const nanoseconds period = options_.period();
  nanoseconds unseen = elapsed_;
  for (Sample& sample : profile.samples) {
    Values& values = sample.values;
    if (values.count == 0) {
      values.count = static_cast<uint64_t>((values.wall + period - nanoseconds(1)) / period);
    }
    values.wall += values.cpu;
    unseen -= values.wall;
  }
  for (Gap& gap : profile.gaps) unseen -= gap.values.wall = gap.values.cpu;
  profile.gaps.front().values.wall += std::max(unseen, nanoseconds(0));
  if (queued_without_stack_ > std::max(elapsed_ / 20, 10 * period)) {
    profile.recording.notes.emplace_back(
        "some waiting for a CPU has no stack, since no sample shows where the thread left its CPU; "
        "--clock ptrace sees that");
  }
}

void SampleStore::explain_cut_stacks(Profile& profile) const {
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
  profile.recording.elapsed = builder_.since_start(now());
  profile.recording.has_kernel_time = sees_system_time;
  profile.recording.unwinder = stack_method_of(options_.unwind);
  profile.recording.shown = default_measure(profile);
  for (const auto& [thread, wait] : open_waits_) copy.add_event(wait);
  if (auto note = builder_.stacks().note()) profile.recording.notes.push_back(std::move(*note));
  if (options_.frequency == 0) return copy;

  add_cpu_gaps(profile, kernel, sees_system_time);
  if (options_.wall_time) complete_wall_time(profile);
  std::erase_if(profile.gaps, [](const Gap& gap) { return gap.values.empty(); });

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
