#include "sampling/event_tally.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace sprof {

void EventTally::add_sample(bool lacked_stack) {
  ++since_clear_.kept;
  if (lacked_stack) ++since_clear_.cut;
}

void EventTally::clear() {
  at_clear_ = latest_;
  since_clear_ = {};
}

// With more hardware events than counters, the kernel gives them turns. Its own figure for the time
// that an event was enabled is of no use: for one that is tied to a CPU, it includes the others.
double EventTally::share_with_counter() const {
  constexpr double kAsGoodAsAll = 0.99;  // The two times are not read at once.
  const std::chrono::duration<double> running = latest_.running - at_clear_.running;
  if (request_.kind.source != PerfEventKind::Source::Hardware || running.count() <= 0) return 1;
  const double share = (latest_.counting - at_clear_.counting) / running;
  return share >= kAsGoodAsAll ? 1 : std::max(share, 0.0);
}

uint64_t EventTally::unsampled() const {
  const auto less = [](uint64_t total, uint64_t part) { return total - std::min(total, part); };
  uint64_t total =
      less(less(latest_.count, at_clear_.count), since_clear_.foreign * request_.period);
  if (const double share = share_with_counter(); share > 0 && share < 1) {
    total = static_cast<uint64_t>(std::llround(static_cast<double>(total) / share));
  }
  return less(total, since_clear_.kept * request_.period);
}

std::vector<std::string> EventTally::notes(size_t stack_window) const {
  const std::string_view name = request_.kind.name;
  std::vector<std::string> notes;
  if (const double share = share_with_counter(); share == 0) {
    notes.push_back(fmt::format(
        "{} never got a hardware counter; others, such as the NMI watchdog, may hold them all",
        name));
  } else if (share < 1) {
    notes.push_back(fmt::format(
        "{} had a hardware counter for {:.0f}% of the time, and the rest is estimated as "
        "[unsampled]; ask for fewer events",
        name, share * 100));
  }
  const bool has_lost = since_clear_.may_have_lost || latest_.lost_samples > at_clear_.lost_samples;
  if (has_lost && unsampled() >= request_.period) {
    notes.push_back(fmt::format(
        "{} of {} {} are [unsampled], since samples came faster than sprof could read them; give a "
        "longer period, as in -e {}:{}",
        unsampled(), unsampled() + since_clear_.kept * request_.period, name, name,
        request_.period * 10 + 1));
  }
  if (since_clear_.cut >= 3 && since_clear_.cut * 100 >= since_clear_.kept) {
    notes.push_back(fmt::format("{} stacks of {} are cut, since its samples copy {} KiB of stack",
                                since_clear_.cut, name, (stack_window + 512) / 1024));
  }
  return notes;
}

}  // namespace sprof
