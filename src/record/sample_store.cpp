#include "record/sample_store.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace sprof {
namespace {

bool region_applies(const RegionRequest& region, const RecordedModule& module) {
  if (region.module_glob.empty()) return module.binary && module.binary->is_program();
  return module.matches(region.module_glob);
}

nanoseconds scaled(nanoseconds part, nanoseconds from, nanoseconds to) {
  if (from.count() == 0) return {};
  return std::chrono::duration_cast<nanoseconds>(to * (std::chrono::duration<double>(part) / from));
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
  thread_times_.clear();
  cuts_.clear();
  previous_frames_.clear();
  sample_count_ = 0;
  lost_cpu_ = {};
}

ThreadId SampleStore::add_thread(ProfiledThread thread) {
  builder_.profile().threads.push_back(std::move(thread));
  thread_times_.emplace_back();
  return static_cast<ThreadId>(thread_times_.size() - 1);
}

StackId SampleStore::intern(std::span<const Frame> frames, WalkEnd end) {
  StackTable& stacks = builder_.profile().stacks;
  // Partial stacks are kept: dropping them would hide the cost of deep code.
  const bool is_cut = end != WalkEnd::Complete;
  const StackId root =
      is_cut ? stacks.push(kEmptyStack, builder_.marker(kTruncatedMarker)) : kEmptyStack;
  if (root != std::exchange(previous_root_, root)) previous_frames_.clear();
  auto frame = std::mismatch(frames.rbegin(), frames.rend(), previous_frames_.begin(),
                             previous_frames_.end())
                   .first;
  previous_frames_.resize(static_cast<size_t>(frame - frames.rbegin()));
  previous_stacks_.resize(previous_frames_.size());
  StackId stack = previous_stacks_.empty() ? root : previous_stacks_.back();
  for (; frame != frames.rend(); ++frame) {
    stack = stacks.push(stack, builder_.location(frame->module, frame->lookup_address()));
    previous_frames_.push_back(*frame);
    previous_stacks_.push_back(stack);
  }
  return stack;
}

size_t SampleStore::entry_for(ThreadId thread, StackId stack, ThreadState state) {
  std::vector<Sample>& samples = builder_.profile().samples;
  const auto [entry, is_new] = entries_.try_emplace({thread, stack, state}, samples.size());
  if (is_new) samples.push_back({.thread = thread, .stack = stack, .state = state});
  return entry->second;
}

void SampleStore::add_running(ThreadId thread, std::span<const Frame> frames, WalkEnd end,
                              ThreadState state, nanoseconds cpu) {
  Profile& profile = builder_.profile();
  const StackId stack = frames.empty()
                            ? profile.stacks.push(kEmptyStack, builder_.marker("[exec and exit]"))
                            : intern(frames, end);
  Sample& sample = profile.samples[entry_for(thread, stack, state)];
  sample.count += 1;
  sample.cpu += cpu;
  ++sample_count_;
  if (end != WalkEnd::Complete && end != WalkEnd::NotAttempted) {
    ++cuts_[{end, end == WalkEnd::NoRule ? frames.back().module : kNoModule}];
  }
  add_regions_of_new_modules();
  const Frame leaf = frames.empty() ? Frame{} : frames.front();
  profile.histogram.count(leaf.module, leaf.address);
}

size_t SampleStore::add_sleep(ThreadId thread, std::span<const Frame> frames, WalkEnd end,
                              std::string_view call) {
  const LocationId leaf =
      builder_.marker(call.empty() ? "[stopped or paging]" : fmt::format("[syscall {}]", call));
  return entry_for(thread, builder_.profile().stacks.push(intern(frames, end), leaf),
                   ThreadState::Waiting);
}

void SampleStore::add_elapsed(ThreadId thread, nanoseconds elapsed, nanoseconds runnable) {
  thread_times_[thread].elapsed += elapsed;
  thread_times_[thread].runnable += runnable;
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

// The scheduler knows exactly how long each thread was runnable; the samples know where it was.
void SampleStore::share_out_wall_time(Profile& profile) const {
  struct Seen {
    nanoseconds running{};
    nanoseconds waiting{};
  };
  std::vector<Seen> seen(thread_times_.size());
  for (const Sample& sample : profile.samples) {
    seen[sample.thread].running += sample.cpu;
    seen[sample.thread].waiting += sample.wall;
  }
  std::vector<Seen> actual(seen.size());
  Gap unseen{"[unsampled]"};
  for (size_t thread = 0; thread < seen.size(); ++thread) {
    const ThreadTimes& times = thread_times_[thread];
    actual[thread].running =
        std::max(std::min(times.runnable, times.elapsed), seen[thread].running);
    actual[thread].waiting = std::max(nanoseconds(0), times.elapsed - actual[thread].running);
    if (seen[thread].running.count() == 0) unseen.wall += actual[thread].running;
    if (seen[thread].waiting.count() == 0) unseen.wall += actual[thread].waiting;
  }
  for (Sample& sample : profile.samples) {
    const Seen& from = seen[sample.thread];
    const Seen& to = actual[sample.thread];
    if (sample.state != ThreadState::Waiting) {
      sample.wall = scaled(sample.cpu, from.running, to.running);
    } else if (sample.wall.count() > 0) {
      sample.wall = scaled(sample.wall, from.waiting, to.waiting);
      sample.count = static_cast<uint64_t>((sample.wall + options_.period() - nanoseconds(1)) /
                                           options_.period());
    }
  }
  std::erase_if(profile.samples, [](const Sample& sample) { return sample.count == 0; });
  profile.gaps.push_back(unseen);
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
  ProfileBuilder copy = builder_;
  Profile& profile = copy.profile();
  profile.recording.kernel_cpu = kernel.total;
  if (options_.frequency == 0) return copy;

  options_.wall_time ? share_out_wall_time(profile) : void(profile.gaps.push_back({"[unsampled]"}));
  nanoseconds uncovered = kernel.total - lost_cpu_;
  for (const Sample& sample : profile.samples) uncovered -= sample.cpu;
  uncovered = std::max(uncovered, nanoseconds(0));
  const nanoseconds system =
      sees_system_time ? nanoseconds(0) : std::clamp(kernel.system, nanoseconds(0), uncovered);
  profile.gaps.back().cpu = uncovered - system;
  profile.gaps.push_back({"[unsampled system time]", system});
  profile.gaps.push_back({"[lost samples]", lost_cpu_});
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
