#pragma once

#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "sampling/clock.hpp"

namespace sprof {

using CpuSet = std::set<int>;

std::optional<CpuSet> parse_cpu_list(std::string_view text);  // Such as "0-3,8\n".

size_t count_possible_cpus();
CpuSet online_cpus();  // All that are possible, if the kernel will not say.

struct Affinities {
  CpuSet usable_cpus;  // Online, and allowed to some thread by its affinity and its cpuset.
  std::set<pid_t> vanished_threads;
};

Affinities read_affinities(std::span<const TaskId> tasks);  // Thread 0 is the caller.

}  // namespace sprof
