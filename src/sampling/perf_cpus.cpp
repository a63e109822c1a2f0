#include "sampling/perf_cpus.hpp"

#include <sched.h>
#include <unistd.h>

#include <charconv>

#include "base/file_descriptor.hpp"
#include "os/scheduling.hpp"

namespace sprof {
namespace {

std::optional<CpuSet> read_cpu_list(const std::string& name) {
  return parse_cpu_list(read_file("/sys/devices/system/cpu/" + name).value_or(""));
}

CpuSet possible_cpus() {
  if (auto listed = read_cpu_list("possible")) return std::move(*listed);
  CpuSet cpus;
  for (int cpu = 0; cpu < std::max(sysconf(_SC_NPROCESSORS_CONF), 1L); ++cpu) cpus.insert(cpu);
  return cpus;
}

}  // namespace

std::optional<CpuSet> parse_cpu_list(std::string_view text) {
  const char* next = text.data();
  const char* const end = next + text.size();
  const auto read_cpu = [&](int& cpu) {
    const auto [rest, error] = std::from_chars(next, end, cpu);
    next = rest;
    return error == std::errc() && cpu >= 0 && cpu < kMostCpus;
  };
  const auto skip = [&](char separator) { return next != end && *next == separator && ++next; };
  CpuSet cpus;
  do {
    int first = 0;
    if (!read_cpu(first)) return std::nullopt;
    int last = first;
    if (skip('-') && (!read_cpu(last) || last < first)) return std::nullopt;
    for (int cpu = first; cpu <= last; ++cpu) cpus.insert(cpu);
  } while (skip(','));
  skip('\n');
  return next == end ? std::optional(cpus) : std::nullopt;
}

size_t count_possible_cpus() {
  return possible_cpus().size();
}

CpuSet online_cpus() {
  auto listed = read_cpu_list("online");
  return listed ? std::move(*listed) : possible_cpus();
}

// The kernel leaves offline CPUs out of its answer. That is worth more than the list in /sys, which
// some containers replace with a made-up one.
Affinities read_affinities(std::span<const TaskId> tasks) {
  Affinities found;
  CpuMask all{};
  for (const TaskId task : tasks) {
    if (const auto mask = read_affinity(task.tid)) {
      CPU_OR_S(sizeof all, all.data(), all.data(), mask->data());
    } else if (errno == ESRCH) {
      found.vanished_threads.insert(task.tid);
    } else {
      return {online_cpus()};
    }
  }
  CpuSet& cpus = found.usable_cpus;
  const size_t count = count_cpus(all);
  for (size_t cpu = 0; cpus.size() < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof all, all.data())) cpus.insert(static_cast<int>(cpu));
  }
  return found;
}

}  // namespace sprof
