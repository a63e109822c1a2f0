#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "record/delay_window.hpp"
#include "record/module_table.hpp"
#include "record/profile_builder.hpp"
#include "record/record_options.hpp"
#include "record/stack_interner.hpp"
#include "sampling/clock.hpp"

namespace sprof {

// The samples so far, one entry for each thread, stack and state. Frames are given leaf first.
class SampleStore {
 public:
  SampleStore(const RecordOptions& options, const ModuleTable& modules);

  void start_now() { start_ = std::chrono::system_clock::now(); }  // Times count from here.

  ThreadId add_thread(ProfiledThread thread);
  ProfiledThread& thread(ThreadId id) { return builder_.profile().threads[id]; }

  // With no frames, the time was the kernel's alone.
  void add_running(ThreadId thread, std::span<const Frame> frames, WalkEnd end, ThreadState state,
                   nanoseconds cpu);
  void add_own_work(ThreadId thread, nanoseconds cpu);

  // Wall time. A sleep is the index of its entry; with no frames, it was in sprof's own work.
  size_t add_sleep(ThreadId thread, std::span<const Frame> frames, WalkEnd end,
                   std::string_view call);
  size_t add_hidden_sleep(ThreadId thread);
  void add_waiting(size_t sleep, nanoseconds time) {
    builder_.profile().samples[sleep].wall += time;
  }
  void add_delay(ThreadId thread, Delay delay, std::optional<size_t> sleep, nanoseconds time);
  void add_delay_in_run(ThreadId thread, Delay delay, nanoseconds time);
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

  StackId intern(std::span<const Frame> frames, WalkEnd end);
  StackId with_marker(StackId stack, const std::string& name);
  void add_cpu(ThreadId thread, StackId stack, ThreadState state, nanoseconds cpu, Frame leaf);
  void add_runnable(ThreadId thread, StackId stack, nanoseconds time);
  void add_own_stop(ThreadId thread, StackId stack, nanoseconds time);
  void place_delays(ThreadId thread, Delays& delays);
  size_t entry_for(ThreadId thread, StackId stack, ThreadState state);
  void add_regions_of_new_modules();
  void add_cpu_gaps(Profile& profile, CpuTimes kernel, bool sees_system_time) const;
  void complete_wall_time(Profile& profile) const;
  void explain_cut_stacks(Profile& profile) const;

  const RecordOptions& options_;
  const ModuleTable& modules_;
  ProfileBuilder builder_;
  StackInterner stacks_{builder_};
  std::map<std::tuple<ThreadId, StackId, ThreadState>, size_t> entries_;
  std::unordered_map<ThreadId, Delays> delays_;
  std::map<std::pair<WalkEnd, ModuleId>, uint64_t> cuts_;  // By cause and last module.
  std::vector<bool> region_has_module_;
  size_t modules_with_regions_ = 0;
  std::chrono::system_clock::time_point start_ = std::chrono::system_clock::now();
  uint64_t sample_count_ = 0;
  nanoseconds lost_cpu_{};
  nanoseconds elapsed_{};  // Of all threads.
  nanoseconds queued_without_stack_{};
};

}  // namespace sprof
