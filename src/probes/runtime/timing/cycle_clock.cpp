#include "probes/runtime/timing/cycle_clock.hpp"

#include <algorithm>
#include <ctime>

#include "arch/x86/cycle_counter.hpp"

namespace sprof {

// Of a few tries, the quickest was not interrupted.
ClockPair ClockPair::read(clockid_t clock) {
  ClockPair best;
  uint64_t best_spread = UINT64_MAX;
  for (int tries = 0; tries < 5; ++tries) {
    timespec time{};
    const uint64_t before = read_cycle_counter();
    clock_gettime(clock, &time);
    const uint64_t spread = read_cycle_counter() - before;
    if (spread >= best_spread) continue;
    best = {before + spread / 2, std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec)};
    best_spread = spread;
  }
  return best;
}

void CycleClock::follow(ClockPair latest) {
  constexpr double kLongestExtrapolation = 20e6;  // In nanoseconds.
  // A suspend may reset the counter, and a coarse system clock may not have moved.
  if (latest.cycles > anchor_.cycles) {
    if (latest.time <= anchor_.time) return;
    const auto cycles = static_cast<double>(latest.cycles - anchor_.cycles);
    period_ = static_cast<double>((latest.time - anchor_.time).count()) / cycles;
    // Going no further than the line is long keeps the error to that of its two ends.
    valid_cycles_ = static_cast<uint64_t>(std::min(cycles, kLongestExtrapolation / period_));
  }
  anchor_ = latest;
}

}  // namespace sprof
