#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "record/module_table.hpp"
#include "record/profile_builder.hpp"
#include "record/record_options.hpp"

namespace sprof {

// The samples so far, one entry for each thread, stack and state. Frames are given leaf first.
class SampleStore {
 public:
  SampleStore(const RecordOptions& options, const ModuleTable& modules);

  ThreadId add_thread(ProfiledThread thread);
  ProfiledThread& thread(ThreadId id) { return builder_.profile().threads[id]; }

  // With no frames, the time was the kernel's alone.
  void add_running(ThreadId thread, std::span<const Frame> frames, WalkEnd end, ThreadState state,
                   nanoseconds cpu);
  size_t add_sleep(ThreadId thread, std::span<const Frame> frames, WalkEnd end,
                   std::string_view call);
  void add_waiting(size_t sleep, nanoseconds time) {
    builder_.profile().samples[sleep].wall += time;
  }
  void add_elapsed(ThreadId thread, nanoseconds elapsed, nanoseconds runnable);
  void add_lost(uint64_t count, nanoseconds cpu);
  void clear();

  uint64_t sample_count() const { return sample_count_; }

  // A copy in which the time that the kernel counted, and no sample covers, has rows of its own.
  ProfileBuilder reconciled(CpuTimes kernel, bool sees_system_time);

 private:
  struct ThreadTimes {
    nanoseconds elapsed{};
    nanoseconds runnable{};
  };

  StackId intern(std::span<const Frame> frames, WalkEnd end);
  size_t entry_for(ThreadId thread, StackId stack, ThreadState state);
  void add_regions_of_new_modules();
  void share_out_wall_time(Profile& profile) const;
  void explain_cut_stacks(Profile& profile) const;

  const RecordOptions& options_;
  const ModuleTable& modules_;
  ProfileBuilder builder_;
  std::map<std::tuple<ThreadId, StackId, ThreadState>, size_t> entries_;
  std::vector<ThreadTimes> thread_times_;
  std::map<std::pair<WalkEnd, ModuleId>, uint64_t> cuts_;  // By cause and last module.
  std::vector<bool> region_has_module_;
  size_t modules_with_regions_ = 0;
  uint64_t sample_count_ = 0;
  nanoseconds lost_cpu_{};

  // Consecutive samples share most of their frames. Both are root first.
  std::vector<Frame> previous_frames_;
  std::vector<StackId> previous_stacks_;
  StackId previous_root_ = kEmptyStack;
};

}  // namespace sprof
