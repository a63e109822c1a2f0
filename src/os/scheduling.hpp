#pragma once

#include <sched.h>
#include <sys/types.h>

#include <array>
#include <cstddef>
#include <optional>

namespace sprof {

constexpr int kMostCpus = 8192;  // The largest NR_CPUS on x86.

using CpuMask = std::array<cpu_set_t, kMostCpus / CPU_SETSIZE>;

std::optional<CpuMask> read_affinity(pid_t tid);  // Thread 0 is the caller. Fails with errno set.
size_t count_cpus(const CpuMask& mask);
size_t usable_cpu_count();  // Those that the calling thread may run on; 1 if that is not known.

// For the tracer's thread: a stopped target waits as long as we do, and a late tick is a bias.
void ask_for_prompt_wakeups();

}  // namespace sprof
