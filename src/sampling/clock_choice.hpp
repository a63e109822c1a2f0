#pragma once

#include <functional>
#include <memory>

#include "sampling/perf_clock.hpp"

namespace sprof {

struct ClockRequest {
  ClockKind kind = ClockKind::Auto;
  bool needs_system_time = false;  // Then `auto` takes stops where perf may not see the kernel.
  bool may_lower_rate = false;
  PerfSettings perf;
  int undo_log = -1;  // For the itimer clock.
};

struct ChosenClock {
  std::unique_ptr<Clock> clock;
  std::optional<Failure> perf_failure;  // Why `auto` could not have perf.
};

// `open_events` puts the perf clock on the targets. Throws an Error if perf cannot be had, and was
// asked for by name or is needed for other events.
ChosenClock choose_clock(const ClockContext& context, const ClockRequest& request,
                         const std::function<void(PerfClock&)>& open_events);

}  // namespace sprof
