#include <linux/perf_event.h>

#include <filesystem>
#include <fstream>

#include "sampling/event_tally.hpp"
#include "sampling/perf_plan.hpp"
#include "tests/unit/catch2.hpp"
#include "tests/unit/scratch_folder.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

EventRequest event_named(const std::string& argument) {
  return parse_events({argument}).front();
}

EventTally tally_with_samples(const std::string& event, int samples) {
  EventTally tally(event_named(event));
  for (int sample = 0; sample < samples; ++sample) tally.add_sample(false);
  return tally;
}

}  // namespace

TEST_CASE("a hardware event names the PMU of its CPU on a hybrid processor") {
  const ScratchFolder scratch;
  const std::filesystem::path devices = scratch / "devices";
  for (const auto& [name, type, cpus] : {std::tuple("cpu_core", "4\n", "0-1\n"),
                                         {"cpu_atom", "10\n", "2,3\n"},
                                         {"uncore_imc", "17\n", "0\n"}}) {
    std::filesystem::create_directories(devices / name);
    std::ofstream(devices / name / "type") << type;
    std::ofstream(devices / name / "cpus") << cpus;
  }
  const auto pmus = read_hybrid_pmus(devices);
  std::filesystem::remove_all(devices);

  const PerfEventKind misses = event_named("cache-misses").kind;
  CHECK(perf_type_of(misses) == PERF_TYPE_HARDWARE);
  CHECK(perf_config_of(misses, 0, pmus) == 0x4'0000'0003);
  CHECK(perf_config_of(misses, 3, pmus) == 0xa'0000'0003);
  CHECK(perf_config_of(misses, 3, read_hybrid_pmus(devices)) == PERF_COUNT_HW_CACHE_MISSES);
  CHECK(perf_config_of(event_named("faults").kind, 3, pmus) == PERF_COUNT_SW_PAGE_FAULTS);
}

TEST_CASE("what samples do not cover of an event's count is unsampled") {
  EventTally tally = tally_with_samples("faults:100", 7);
  tally.add_foreign_sample();
  tally.update({.count = 1050, .counting = 1s, .running = 2s});
  CHECK(tally.unsampled() == 250);
  CHECK(tally.notes(8192).empty());
  tally.clear();
  tally.update({.count = 1080});
  CHECK(tally.unsampled() == 30);
  tally.add_sample(false);  // Its period began before the clear.
  CHECK(tally.unsampled() == 0);
}

TEST_CASE("the time that a multiplexed event had no counter is estimated, and said") {
  EventTally tally = tally_with_samples("cycles:1000", 10);
  tally.update({.count = 10'000, .counting = 1s, .running = 4s});
  CHECK(tally.unsampled() == 30'000);
  CHECK(tally.notes(8192).at(0).find("for 25% of the time") != std::string::npos);
  tally.update({.count = 10'000, .counting = 3999ms, .running = 4s});
  CHECK(tally.unsampled() == 0);
  CHECK(tally.notes(8192).empty());
  tally.update({.running = 4s});
  CHECK(tally.notes(8192).at(0).find("never got a hardware counter") != std::string::npos);
}

TEST_CASE("frequent events get larger rings, and then less of the stack") {
  const auto demand_of = [](const char* event) {
    return SamplingDemand{1ms, true, event_named(event).burst_sample_rate()};
  };
  const size_t ring = 4 << 20;
  CHECK(plan_rings(demand_of("faults"), {.new_rings = 2, .possible_cpus = 2}).size > ring);
  CHECK(plan_event_window(demand_of("faults:1000"), ring) == kLargestWindow);
  CHECK(plan_event_window(demand_of("faults:1"), ring) == 8192);
  CHECK(plan_window(demand_of("faults:1"), ring) == kLargestWindow);
}

}  // namespace sprof
