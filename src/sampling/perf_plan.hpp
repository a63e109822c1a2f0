#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

// How much memory and how many events the perf clock may take. Nothing here asks the kernel.
namespace sprof {

constexpr size_t kMostPinnedBytes = 64 << 20;  // By all rings together, with their header pages.
constexpr size_t kSmallestRing = 64 << 10;
constexpr size_t kLargestWindow = 65528;  // A record's size has 16 bits.
constexpr size_t kUsefulWindow = 32 << 10;
constexpr size_t kMostEvents = 32768;  // Each takes over a kilobyte of the kernel's memory.

struct SamplingDemand {
  std::chrono::nanoseconds period{};
  bool wants_stacks = true;
  size_t event_samples_per_second = 0;  // On one CPU in a burst, beside those of time.
};

// What a user without CAP_IPC_LOCK may pin.
struct LockAllowance {
  size_t per_cpu = 0;      // kernel.perf_event_mlock_kb, which all the user's processes share.
  size_t per_process = 0;  // RLIMIT_MEMLOCK.
};

struct RingBudget {
  size_t new_rings = 0;
  size_t existing_rings = 0;
  size_t pinned_bytes = 0;  // By the existing rings.
  size_t possible_cpus = 0;
  std::optional<LockAllowance> allowance;
};

struct RingPlan {
  size_t size = 0;  // Of each new ring: a power of two, or 0 if not even the smallest fits.
  bool is_cut_by_allowance = false;
};

RingPlan plan_rings(const SamplingDemand& demand, const RingBudget& budget);

// How many bytes of stack each sample carries. It cannot change once events have been inherited.
size_t plan_window(const SamplingDemand& demand, size_t ring_size);

// The same for a sample of another event. Those come in bursts, and may get less.
size_t plan_event_window(const SamplingDemand& demand, size_t ring_size);

size_t smallest_ring_for(size_t window);

// After how many bytes a ring wakes its reader.
size_t plan_watermark(const SamplingDemand& demand, size_t ring_size, size_t window);

// An event is needed for each thread that is there at the start, on each CPU.
enum class EventPlan { OnOnlineCpus, OnUsableCpus, TooManyForDescriptors, TooManyForKernel };

EventPlan plan_events(size_t threads, size_t usable_cpus, size_t online_cpus,
                      size_t descriptor_limit);

// The rest is left for binaries, /proc and the output.
constexpr size_t descriptors_for_perf(size_t descriptor_limit) {
  return descriptor_limit - descriptor_limit / 4;
}

}  // namespace sprof
