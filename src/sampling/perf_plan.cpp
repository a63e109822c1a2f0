#include "sampling/perf_plan.hpp"

#include <algorithm>
#include <bit>

#include "base/address.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds kRingHolds = 50ms;
constexpr std::chrono::nanoseconds kRingHoldsOfBurst = 8ms;
constexpr size_t kSmallestEventWindow = 8192;
constexpr size_t kSmallestWindow = 4096;
constexpr size_t kWindowWithoutStacks = 64;
constexpr size_t kRingForMappingBursts = 512 << 10;
constexpr size_t kMostStandbyEvents = 2048;

size_t records_to_hold(const SamplingDemand& demand) {
  return std::max<size_t>(16, static_cast<size_t>(kRingHolds / demand.period));
}

size_t event_records_to_hold(const SamplingDemand& demand) {
  return demand.event_samples_per_second / static_cast<size_t>(1s / kRingHoldsOfBurst);
}

size_t wanted_window(const SamplingDemand& demand) {
  return demand.wants_stacks ? kLargestWindow : kWindowWithoutStacks;
}

// The largest size up to `wanted` at which `rings` of them fit in `bytes`.
size_t largest_fitting(size_t wanted, size_t rings, size_t bytes) {
  const size_t each = bytes / std::max<size_t>(rings, 1);
  return each < kSmallestRing + kPageSize ? 0 : std::min(wanted, std::bit_floor(each - kPageSize));
}

size_t left_of(size_t total, size_t used) {
  return total - std::min(total, used);
}

}  // namespace

RingPlan plan_rings(const SamplingDemand& demand, const RingBudget& budget) {
  constexpr size_t kRecordWithoutStack = 256;
  const size_t for_events =
      std::max(wanted_window(demand), kRecordWithoutStack) * event_records_to_hold(demand);
  const size_t wanted = std::bit_ceil(std::max(
      {wanted_window(demand) * records_to_hold(demand), for_events, kRingForMappingBursts}));
  const size_t rings = budget.existing_rings + budget.new_rings;
  const size_t unused = left_of(kMostPinnedBytes, budget.pinned_bytes);

  // A ring cannot shrink, so room is kept for CPUs that the target may reach later, unless that
  // would leave these rings smaller than theirs.
  const size_t modest = smallest_ring_for(kLargestWindow);
  const size_t kept =
      std::min(left_of(budget.possible_cpus, rings) * (modest + kPageSize), kMostPinnedBytes / 2);
  const size_t capped = std::max(largest_fitting(wanted, budget.new_rings, left_of(unused, kept)),
                                 largest_fitting(modest, budget.new_rings, unused));
  if (!budget.allowance) return {capped};

  // The kernel would give us the share of every online CPU. That of the CPUs we do not use is left
  // to the user's other recordings, such as those of the other ranks of a job.
  const size_t allowed =
      budget.allowance->per_cpu * rings + std::min(budget.allowance->per_process, kMostPinnedBytes);
  const size_t size =
      largest_fitting(capped, budget.new_rings, left_of(allowed, budget.pinned_bytes));
  return {size, size < capped};
}

// A sample takes up its whole window in the ring, however shallow the stack. A ring that is short
// of room is first drained more often, down to 16 windows; then the window shrinks to the useful
// size; and only below 8 of those does it shrink further.
size_t plan_window(const SamplingDemand& demand, size_t ring_size) {
  const size_t at_leisure = ring_size / records_to_hold(demand);
  const size_t in_haste = std::max(ring_size / 16, std::min(kUsefulWindow, ring_size / 8));
  // Above 1 kHz we could not come round in time.
  const size_t drainable = kLargestWindow * static_cast<size_t>(demand.period / 1us) / 1000;
  const size_t window = std::max({at_leisure, std::min(in_haste, drainable), kSmallestWindow});
  return std::min(wanted_window(demand), window & ~size_t{7});
}

size_t plan_event_window(const SamplingDemand& demand, size_t ring_size) {
  const size_t share = ring_size / std::max<size_t>(event_records_to_hold(demand), 1);
  return std::min(plan_window(demand, ring_size),
                  std::max(share & ~size_t{7}, kSmallestEventWindow));
}

size_t smallest_ring_for(size_t window) {
  return std::max(kSmallestRing, std::bit_ceil(4 * window));
}

size_t plan_watermark(const SamplingDemand& demand, size_t ring_size, size_t window) {
  if (event_records_to_hold(demand) != 0) return ring_size / 8;
  return ring_size / window >= records_to_hold(demand) ? ring_size / 2 : ring_size / 4;
}

EventPlan plan_events(size_t threads, size_t usable_cpus, size_t online_cpus,
                      size_t descriptor_limit) {
  if (threads * usable_cpus > kMostEvents) return EventPlan::TooManyForKernel;
  const size_t descriptors = descriptors_for_perf(descriptor_limit);
  if ((threads + 1) * usable_cpus > descriptors) return EventPlan::TooManyForDescriptors;
  return (threads + 1) * online_cpus <= std::min(kMostStandbyEvents, descriptors / 2)
             ? EventPlan::OnOnlineCpus
             : EventPlan::OnUsableCpus;
}

}  // namespace sprof
