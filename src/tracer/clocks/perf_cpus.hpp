#pragma once

#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "tracer/clocks/clock.hpp"

namespace sprof {

using CpuSet = std::set<int>;

std::optional<CpuSet> parse_cpu_list(std::string_view text);  // Such as "0-3,8\n".

size_t count_possible_cpus();
CpuSet online_cpus();  // All that are possible, if the kernel will not say.

// The online CPUs that affinity and cpuset allow to any of these threads. Task 0 is the caller.
CpuSet usable_cpus(std::span<const TaskId> tasks);

}  // namespace sprof
