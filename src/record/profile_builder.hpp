#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>

#include "os/event_loop.hpp"
#include "profile/profile.hpp"
#include "record/stack_interner.hpp"

namespace sprof {

// A profile that is still numeric: its locations get their names afterwards, once each. The ids
// that it gives hold in its copies too, until clear(). Rows that stay empty are never shown or
// written.
class ProfileBuilder {
 public:
  ProfileBuilder() { start_now(); }

  Profile& profile() { return profile_; }
  const Profile& profile() const { return profile_; }
  void set_clock(SampleClock clock);

  void start_now();  // Times count from here.
  nanoseconds since_start(Instant time) const { return time - start_; }
  void clear();  // Keeps the measures, and the histogram's regions.

  MeasureId measure(const Measure& measure) { return profile_.recording.add_measure(measure); }

  ThreadId add_thread(ProfiledThread thread);
  // The latest thread with these ids, even if it has ended. It is added if there is none.
  ThreadId thread(const ProfiledThread& wanted);
  ThreadId thread(int pid, int tid) { return thread({pid, tid}); }

  LocationId location(ModuleId module, ElfAddress address);
  LocationId location(const Frame& frame) { return location(frame.module, frame.lookup_address()); }
  LocationId marker(const std::string& bracketed_name);
  LocationId marker(Marker which) { return marker(std::string(name_of(which))); }

  // Frames are given leaf first.
  StackId stack(std::span<const Frame> frames, bool is_cut) {
    return stacks_.intern(*this, frames, is_cut);
  }
  StackId with_frames(StackId stack, std::span<const Frame> frames);
  StackId with_marker(StackId stack, const auto& which) {
    return profile_.stacks.push(stack, marker(which));
  }
  const StackInterner& stacks() const { return stacks_; }

  SampleId row(const Sample& like);  // The one with that thread, stack, state and lock holder.

  // With `when` it is an event too, which time filters can select.
  void add(ThreadId thread, StackId stack, MeasureId measure, Value value,
           std::optional<Instant> when = {}, ThreadState state = ThreadState::Running);
  void add_event(const Event& event);

 private:
  Profile profile_;
  Instant start_;
  StackInterner stacks_;
  SampleIndex rows_;
  PairTable task_ids_;
  std::vector<ThreadId> latest_threads_;                               // By `task_ids_`.
  std::vector<std::unordered_map<ElfAddress, LocationId>> locations_;  // By module.
  std::map<std::string, LocationId> markers_;
};

}  // namespace sprof
