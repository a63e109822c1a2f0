#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "record/delay_window.hpp"
#include "record/module_table.hpp"
#include "record/profile_builder.hpp"
#include "record/record_options.hpp"
#include "sampling/clock.hpp"

namespace sprof {

// The samples so far: a row for each thread, stack and state, and an event for each sample and
// wait. Frames are given leaf first, and any of the kernel's come before the user's.
class SampleStore {
 public:
  SampleStore(const RecordOptions& options, const ModuleTable& modules);

  ProfileBuilder& builder() { return builder_; }
  void start_now() { builder_.start_now(); }

  ThreadId add_thread(ProfiledThread thread) { return builder_.add_thread(std::move(thread)); }
  ProfiledThread& thread(ThreadId id) { return builder_.profile().threads[id]; }

  // With no user frames, the time was the kernel's alone.
  void add_running(ThreadId thread, std::span<const Frame> frames, WalkEnd end, ThreadState state,
                   nanoseconds cpu, Instant time = now());
  void add_own_work(ThreadId thread, nanoseconds cpu, Instant time);

  // A sample of something other than time, such as page faults.
  void add_event(ThreadId thread, std::span<const Frame> frames, WalkEnd end, MeasureId measure,
                 int64_t amount, Instant time, ThreadState state = ThreadState::Running);

  // Wall time. A sleep is the index of its row; with no frames, it was in sprof's own work.
  WaitId add_sleep(ThreadId thread, std::span<const Frame> frames, WalkEnd end,
                   std::string_view call);
  WaitId add_hidden_sleep(ThreadId thread);
  WaitId with_lock_holder(WaitId sleep, ThreadId holder);
  void add_waiting(WaitId sleep, nanoseconds length, Instant end);
  void add_delay(ThreadId thread, Delay delay, std::optional<WaitId> sleep, nanoseconds length,
                 Instant end);
  void add_delay_in_run(ThreadId thread, Delay delay, nanoseconds length, Instant end);
  void add_progress(ThreadId thread, nanoseconds running);
  void add_elapsed(nanoseconds time) { elapsed_ += time; }
  void end_thread(ThreadId thread);

  void add_lost(uint64_t count, nanoseconds cpu);
  void clear();

  uint64_t sample_count() const { return sample_count_; }

  // A copy in which the time that the kernel counted, and no sample covers, has rows of its own.
  ProfileBuilder reconciled(CpuTimes kernel, bool sees_system_time);

 private:
  struct Delays {
    DelayWindow queued;
    DelayWindow stopped;
  };

  std::span<const Frame> user_part(std::span<const Frame> frames) const;
  StackId user_part(StackId stack);
  StackId stack_of(std::span<const Frame> frames, WalkEnd end);
  void add_cpu(ThreadId thread, StackId stack, ThreadState state, nanoseconds cpu, Instant time,
               Frame leaf);
  void add_runnable(ThreadId thread, StackId stack, nanoseconds length, Instant end);
  void add_own_stop(ThreadId thread, StackId stack, nanoseconds length, Instant end);
  void place_delays(ThreadId thread, Delays& delays);
  void add_regions_of_new_modules();
  void add_cpu_gaps(Profile& profile, CpuTimes kernel, bool sees_system_time) const;
  void complete_wall_time(Profile& profile) const;
  void explain_cut_stacks(Profile& profile) const;

  const RecordOptions& options_;
  const ModuleTable& modules_;
  ProfileBuilder builder_;
  std::unordered_map<ThreadId, Event> open_waits_;  // Each thread's latest, which may yet go on.
  std::unordered_map<ThreadId, Delays> delays_;
  std::map<std::pair<WalkEnd, ModuleId>, uint64_t> cuts_;  // By cause and last module.
  std::vector<bool> region_has_module_;
  size_t modules_with_regions_ = 0;
  uint64_t sample_count_ = 0;
  nanoseconds lost_cpu_{};
  nanoseconds elapsed_{};  // Of all threads.
  nanoseconds queued_without_stack_{};
};

}  // namespace sprof
