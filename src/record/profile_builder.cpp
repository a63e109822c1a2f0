#include "record/profile_builder.hpp"

namespace sprof {
namespace {

// Every checkpoint writes this many events at most, however long the recording.
constexpr size_t kEventsInOverview = 10'000;

}  // namespace

void ProfileBuilder::set_clock(SampleClock clock) {
  profile_.recording.clock = clock;
  // No other clock interrupts the kernel.
  if (clock != SampleClock::Perf) profile_.recording.has_kernel_time = false;
}

void ProfileBuilder::start_now() {
  start_ = profile_.recording.monotonic_start = now();
  profile_.recording.start = std::chrono::system_clock::now();
  profile_.recording.has_times = true;
}

void ProfileBuilder::clear() {
  ProfileBuilder fresh;
  fresh.profile_.recording.measures = std::move(profile_.recording.measures);
  fresh.profile_.histogram = std::move(profile_.histogram);
  fresh.profile_.histogram.clear_counts();
  *this = std::move(fresh);
}

ThreadId ProfileBuilder::add_thread(ProfiledThread thread) {
  const uint32_t task =
      task_ids_.intern(static_cast<uint32_t>(thread.pid), static_cast<uint32_t>(thread.tid));
  latest_threads_.resize(task_ids_.size());
  latest_threads_[task] = static_cast<ThreadId>(profile_.threads.size());
  profile_.threads.push_back(std::move(thread));
  return latest_threads_[task];
}

ThreadId ProfileBuilder::thread(const ProfiledThread& wanted) {
  const uint32_t task =
      task_ids_.intern(static_cast<uint32_t>(wanted.pid), static_cast<uint32_t>(wanted.tid));
  return task < latest_threads_.size() ? latest_threads_[task] : add_thread(wanted);
}

StackId ProfileBuilder::with_frames(StackId stack, std::span<const Frame> frames) {
  for (size_t depth = frames.size(); depth-- > 0;) {
    stack = profile_.stacks.push(stack, location(frames[depth]));
  }
  return stack;
}

SampleId ProfileBuilder::row(const Sample& like) {
  const SampleId id = rows_.intern(like);
  if (id == profile_.samples.size()) {
    profile_.samples.push_back({like.thread, like.stack, like.state, like.lock_holder});
    stacks_.count_new_sample();
  }
  return id;
}

void ProfileBuilder::add(ThreadId thread, StackId stack, MeasureId measure, Value value,
                         std::optional<Instant> when, ThreadState state) {
  const SampleId id = row({thread, stack, state});
  profile_.samples[id].values.add(measure, value);
  if (when) add_event({std::max(since_start(*when), nanoseconds(0)), value.amount, id, measure});
}

void ProfileBuilder::add_event(const Event& event) {
  if (event.amount <= 0) return;
  profile_.events.add(event, profile_.samples);
  if (profile_.overview) {
    profile_.overview->add(event, profile_.samples);
  } else if (profile_.events.size() >= kEventsInOverview) {
    profile_.overview.emplace(kEventsInOverview);
    for (const Event& each : profile_.events) profile_.overview->add(each, profile_.samples);
  }
}

LocationId ProfileBuilder::location(ModuleId module, ElfAddress address) {
  if (module == kNoModule) return marker(Marker::Unknown);
  if (module >= locations_.size()) locations_.resize(module + 1);
  const auto [entry, is_new] =
      locations_[module].try_emplace(address, static_cast<LocationId>(profile_.locations.size()));
  if (is_new) profile_.locations.push_back({.module = module, .address = address});
  return entry->second;
}

LocationId ProfileBuilder::marker(const std::string& bracketed_name) {
  const auto [entry, is_new] = markers_.try_emplace(bracketed_name);
  if (is_new) entry->second = profile_.add_marker(bracketed_name);
  return entry->second;
}

}  // namespace sprof
