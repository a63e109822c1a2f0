#include "sampling/perf_plan.hpp"

#include "sampling/perf_cpus.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

constexpr size_t kKibibyte = 1 << 10;
constexpr size_t kMebibyte = 1 << 20;
constexpr LockAllowance kStockAllowance{516 * kKibibyte, 8 * kMebibyte};

SamplingDemand demand_at(int frequency) {
  return {nanoseconds(std::nano::den / frequency)};
}

size_t pinned_by(size_t rings, size_t size) {
  return rings * (size + kPageSize);
}

}  // namespace

TEST_CASE("two CPUs get rings that hold 50 ms of whole windows, however many are possible") {
  const SamplingDemand demand = demand_at(997);
  for (const size_t possible : {2U, 128U, 8192U}) {
    for (const auto allowance : {std::optional<LockAllowance>(), std::optional(kStockAllowance)}) {
      const RingPlan plan =
          plan_rings(demand, {.new_rings = 2, .possible_cpus = possible, .allowance = allowance});
      CHECK(plan.size == 4 * kMebibyte);
      CHECK(!plan.is_cut_by_allowance);
    }
  }
  CHECK(plan_window(demand, 4 * kMebibyte) == kLargestWindow);
  CHECK(plan_watermark(demand, 4 * kMebibyte, kLargestWindow) == 2 * kMebibyte);
}

TEST_CASE("rings stay within the cap and hold several samples, at any rate and number of CPUs") {
  for (const int frequency : {1, 99, 997, 10'000, 100'000}) {
    for (size_t cpus = 1; cpus <= 960; ++cpus) {
      const SamplingDemand demand = demand_at(frequency);
      const size_t size = plan_rings(demand, {.new_rings = cpus, .possible_cpus = cpus}).size;
      REQUIRE(pinned_by(cpus, size) <= 64 * kMebibyte);
      REQUIRE(size >= 8 * plan_window(demand, size));
    }
  }
  CHECK(plan_rings(demand_at(997), {.new_rings = 1024, .possible_cpus = 1024}).size == 0);
}

TEST_CASE("an ordinary user keeps a useful window on many CPUs") {
  const SamplingDemand demand = demand_at(997);
  const auto window_on = [&](size_t cpus, LockAllowance allowance) {
    const size_t size =
        plan_rings(demand, {.new_rings = cpus, .possible_cpus = cpus, .allowance = allowance}).size;
    CHECK(pinned_by(cpus, size) <= allowance.per_cpu * cpus + allowance.per_process);
    return plan_window(demand, size);
  };
  CHECK(window_on(15, kStockAllowance) == kLargestWindow);
  for (const size_t cpus : {17U, 32U, 64U, 128U}) {
    CHECK(window_on(cpus, kStockAllowance) == 32 * kKibibyte);
    CHECK(window_on(cpus, {516 * kKibibyte, 64 * kKibibyte}) == 32 * kKibibyte);
  }
  CHECK(plan_watermark(demand, 512 * kKibibyte, 32 * kKibibyte) == 128 * kKibibyte);
}

TEST_CASE("a rank on one CPU leaves the allowance of the other CPUs to the other ranks") {
  const RingPlan plan = plan_rings(
      demand_at(997),
      {.new_rings = 1, .possible_cpus = 128, .allowance = LockAllowance{516 * kKibibyte, 0}});
  CHECK(plan.size == 512 * kKibibyte);
  CHECK(plan.is_cut_by_allowance);
}

TEST_CASE("an unlimited RLIMIT_MEMLOCK cuts nothing") {
  const LockAllowance unlimited{516 * kKibibyte, SIZE_MAX};
  CHECK(plan_rings(demand_at(997), {.new_rings = 8, .allowance = unlimited}).size == 4 * kMebibyte);
}

TEST_CASE("a target can spread over 128 CPUs in steps of any size") {
  for (size_t step = 1; step <= 128; ++step) {
    RingBudget budget{.possible_cpus = 128};
    while (budget.existing_rings < 128) {
      budget.new_rings = std::min(step, 128 - budget.existing_rings);
      const size_t size = plan_rings(demand_at(997), budget).size;
      REQUIRE(size >= smallest_ring_for(kLargestWindow));
      budget.existing_rings += budget.new_rings;
      budget.pinned_bytes += pinned_by(budget.new_rings, size);
    }
    CHECK(budget.pinned_bytes <= 64 * kMebibyte);
  }
}

TEST_CASE("at high rates the window gives way, since draining cannot") {
  CHECK(4 * kMebibyte / plan_window(demand_at(10'000), 4 * kMebibyte) >= 500);
}

TEST_CASE("events are bounded by descriptors and by the kernel's memory") {
  CHECK(plan_events(1, 1, 128, 1024) == EventPlan::OnOnlineCpus);
  CHECK(plan_events(500, 4, 128, 524288) == EventPlan::OnUsableCpus);
  CHECK(plan_events(500, 2, 2, 1024) == EventPlan::TooManyForDescriptors);
  CHECK(plan_events(1000, 128, 128, 524288) == EventPlan::TooManyForKernel);
}

TEST_CASE("lists of CPUs are read whole or not at all") {
  CHECK(parse_cpu_list("0\n") == CpuSet{0});
  CHECK(parse_cpu_list("0-2,5,126-127") == CpuSet{0, 1, 2, 5, 126, 127});
  for (const char* text : {"", "\n", "0-", "3-1", "-1", "0,", "0 1", "0-99999999", "x"}) {
    CHECK(!parse_cpu_list(text));
  }
}

}  // namespace sprof
