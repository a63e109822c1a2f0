#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

// The perf events that can be sampled beside time.
namespace sprof {

struct PerfEventKind {
  enum class Source { Hardware, Software, Scheduler };  // The last happen only in the kernel.

  std::string_view name;  // perf's, as is the next.
  std::string_view alias;
  Source source;
  uint64_t config;
  uint64_t default_period;  // No loop is likely to fall into step with a prime.
  uint64_t burst_rate;      // Events a second on a CPU, for which buffers are sized.
};

struct EventRequest {
  PerfEventKind kind;
  uint64_t period;

  uint64_t burst_sample_rate() const { return kind.burst_rate / period; }
};

// Each NAME[:PERIOD]. Throws a UsageError.
std::vector<EventRequest> parse_events(const std::vector<std::string>& arguments);

// On a hybrid processor each kind of core has a PMU of its own, and a hardware event must name the
// one of its CPU. Gives the PMU's type by CPU; nothing on other processors.
std::map<int, uint32_t> read_hybrid_pmus(
    const std::string& devices = "/sys/bus/event_source/devices");

// For perf_event_attr.
uint32_t perf_type_of(const PerfEventKind& kind);
uint64_t perf_config_of(const PerfEventKind& kind, int cpu,
                        const std::map<int, uint32_t>& hybrid_pmus);

}  // namespace sprof
