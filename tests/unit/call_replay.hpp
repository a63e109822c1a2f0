#pragma once

#include "calls/call_history.hpp"
#include "probes/runtime/timing/shadow_stacks.hpp"

namespace sprof {

// Feeds made-up events to shadow stacks and a history. Functions are numbered 1 to 3, and each has
// its code at 0x100 times its number. A cycle is a nanosecond, and a thread's id is its tid.
struct Replay {
  explicit Replay(ProbeCosts costs = {}, std::optional<TraceSettings> trace = {})
      : history(
            catalog, live, [](CallingThread each) { return static_cast<ThreadId>(each.tid); },
            trace),
        stacks(
            costs, [](ProbeId id, RuntimeAddress at) { return at.value >> 8 == id; }, history,
            clock) {
    clock.follow({1000, nanoseconds(1000)});
    catalog.is_recording = true;
    for (ProbeId id = 1; id <= 3; ++id) catalog.functions.push_back({0, ElfAddress(id << 8)});
  }

  void event(EventKind kind, uint64_t time, ProbeId id, uint64_t sp, uint64_t word = 1) {
    stacks.replay(*thread, std::array{LogEvent{time, sp, word, LogEvent::tag_of(kind, id)}}, time,
                  3);
  }
  void enter(uint64_t time, ProbeId id, uint64_t sp) { event(EventKind::Enter, time, id, sp); }
  void leave(uint64_t time, ProbeId id, uint64_t sp) { event(EventKind::Exit, time, id, sp); }

  // In one piece, which takes the quick path for leaves.
  void call(uint64_t start, uint64_t end, ProbeId id, uint64_t sp) {
    const std::array events{LogEvent{start, sp, 1, LogEvent::tag_of(EventKind::Enter, id)},
                            LogEvent{end, sp, 1, LogEvent::tag_of(EventKind::Exit, id)}};
    stacks.replay(*thread, events, end, 3);
  }

  std::vector<FunctionTimes> at(uint64_t time) {
    return stacks.take(time, catalog.is_recording).functions;
  }

  LocationId entry(ProbeId id) { return live.location(0, ElfAddress(id << 8)); }

  // Its probed functions are by id, less one.
  Profile dump(uint64_t time) {
    at(time);
    Profile profile = live.profile();
    for (ProbeId id = 1; id <= 3; ++id)
      profile.probed_functions.push_back({entry(id), 0, ProbedFunction::Timing{}});
    history.contribute(profile);
    return profile;
  }

  ProbeCatalog catalog{{}};
  ProfileBuilder live;
  CycleClock clock{{}};
  CallHistory history;
  ShadowStacks stacks;
  ShadowStacks::Stack* thread = &stacks.add_stack({1, 1});
};

}  // namespace sprof
