#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "profile/profile.hpp"
#include "record/instrument.hpp"
#include "sampling/clock.hpp"
#include "sampling/event_kinds.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {

struct RecordOptions {
  ClockKind clock = ClockKind::Auto;
  unsigned frequency = 997;  // Zero: no sampling.
  bool has_fixed_frequency = false;
  bool wall_time = false;
  bool times_calls = false;
  std::vector<EventRequest> events;
  bool python_frames = true;
  bool follow_children = true;
  bool waits_for_children = false;
  bool starts_paused = false;
  bool use_debuginfod = false;
  UnwindMethod unwind = UnwindMethod::Cfi;
  std::vector<RegionRequest> regions;  // Empty: one for each executable segment.
  unsigned counter_bits = 32;
  Labels labels;
  InstrumentFactory instruments;
  int undo_log = -1;  // A file for the changes that must be undone if the worker is killed.

  nanoseconds period() const { return nanoseconds(std::nano::den / std::max(frequency, 1U)); }
};

}  // namespace sprof
