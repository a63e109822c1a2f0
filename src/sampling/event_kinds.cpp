#include "sampling/event_kinds.hpp"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/text.hpp"
#include "sampling/perf_cpus.hpp"

namespace sprof {
namespace {

using enum PerfEventKind::Source;

constexpr uint64_t kMillion = 1'000'000;

constexpr std::array kEventKinds = std::to_array<PerfEventKind>({
    {"page-faults", "faults", Software, PERF_COUNT_SW_PAGE_FAULTS, 29, 500'000},
    {"minor-faults", "", Software, PERF_COUNT_SW_PAGE_FAULTS_MIN, 29, 500'000},
    {"major-faults", "", Software, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1, 10'000},
    {"context-switches", "cs", Scheduler, PERF_COUNT_SW_CONTEXT_SWITCHES, 1, 15'000},
    {"cpu-migrations", "migrations", Scheduler, PERF_COUNT_SW_CPU_MIGRATIONS, 1, 5'000},
    {"cycles", "cpu-cycles", Hardware, PERF_COUNT_HW_CPU_CYCLES, 3'000'017, 4000 * kMillion},
    {"instructions", "", Hardware, PERF_COUNT_HW_INSTRUCTIONS, 5'000'011, 12'000 * kMillion},
    {"cache-references", "", Hardware, PERF_COUNT_HW_CACHE_REFERENCES, 100'003, 300 * kMillion},
    {"cache-misses", "", Hardware, PERF_COUNT_HW_CACHE_MISSES, 20'011, 100 * kMillion},
    {"branches", "branch-instructions", Hardware, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1'000'003,
     3000 * kMillion},
    {"branch-misses", "", Hardware, PERF_COUNT_HW_BRANCH_MISSES, 20'011, 100 * kMillion},
    {"ref-cycles", "", Hardware, PERF_COUNT_HW_REF_CPU_CYCLES, 3'000'017, 4000 * kMillion},
    {"bus-cycles", "", Hardware, PERF_COUNT_HW_BUS_CYCLES, 100'003, 100 * kMillion},
    {"stalled-cycles-frontend", "idle-cycles-frontend", Hardware,
     PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, 1'000'003, 3000 * kMillion},
    {"stalled-cycles-backend", "idle-cycles-backend", Hardware,
     PERF_COUNT_HW_STALLED_CYCLES_BACKEND, 1'000'003, 3000 * kMillion},
});

const PerfEventKind& event_kind_named(std::string_view name) {
  std::string known;
  for (const PerfEventKind& kind : kEventKinds) {
    if (name == kind.name || (name == kind.alias && !name.empty())) return kind;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", kind.name);
  }
  if (name == "cpu-clock" || name == "task-clock") {
    throw UsageError("{} is CPU time, which is sampled without -e; -F sets its rate", name);
  }
  throw UsageError("sprof knows no event '{}'; give one of {}", name, known);
}

EventRequest parse_event(std::string_view argument) {
  constexpr uint64_t kLongestPeriod = 1'000'000 * kMillion;
  const size_t colon = argument.find(':');
  const PerfEventKind& kind = event_kind_named(argument.substr(0, colon));
  if (colon == std::string_view::npos) return {kind, kind.default_period};
  const uint64_t period = number_in<uint64_t>(argument.substr(colon + 1)).value_or(0);
  if (period == 0 || period > kLongestPeriod) {
    throw UsageError("-e {}: the period is the number of events for each sample, from 1 to {}",
                     argument, kLongestPeriod);
  }
  return {kind, period};
}

}  // namespace

std::vector<EventRequest> parse_events(const std::vector<std::string>& arguments) {
  std::vector<EventRequest> events;
  for (const std::string& argument : arguments) {
    const EventRequest event = parse_event(argument);
    const auto is_same = [&](const EventRequest& other) {
      return other.kind.name == event.kind.name;
    };
    if (std::any_of(events.begin(), events.end(), is_same)) {
      throw UsageError("-e asks for {} twice; give it once", event.kind.name);
    }
    events.push_back(event);
  }
  return events;
}

std::map<int, uint32_t> read_hybrid_pmus(const std::string& devices) {
  std::map<int, uint32_t> pmus;
  std::error_code error;
  for (std::filesystem::directory_iterator device(devices, error), end; !error && device != end;
       device.increment(error)) {
    if (!device->path().filename().string().starts_with("cpu_")) continue;
    const auto type = read_file(device->path() / "type");
    const auto cpus = parse_cpu_list(read_file(device->path() / "cpus").value_or(""));
    if (!type || !cpus) continue;
    for (const int cpu : *cpus)
      pmus[cpu] = static_cast<uint32_t>(std::strtoul(type->c_str(), nullptr, 10));
  }
  return pmus;
}

uint32_t perf_type_of(const PerfEventKind& kind) {
  return kind.source == Hardware ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
}

uint64_t perf_config_of(const PerfEventKind& kind, int cpu,
                        const std::map<int, uint32_t>& hybrid_pmus) {
  constexpr unsigned kPmuTypeShift = 32;  // Since Linux 5.13, as are hybrid PMUs.
  const auto pmu = kind.source == Hardware ? hybrid_pmus.find(cpu) : hybrid_pmus.end();
  return kind.config | (pmu == hybrid_pmus.end() ? 0 : uint64_t{pmu->second} << kPmuTypeShift);
}

}  // namespace sprof
