#include "os/scheduling.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace sprof {

std::optional<CpuMask> read_affinity(pid_t tid) {
  CpuMask mask{};
  if (sched_getaffinity(tid, sizeof mask, mask.data()) != 0) return std::nullopt;
  return mask;
}

size_t count_cpus(const CpuMask& mask) {
  return static_cast<size_t>(CPU_COUNT_S(sizeof mask, mask.data()));
}

size_t usable_cpu_count() {
  const auto allowed = read_affinity(0);
  return allowed ? count_cpus(*allowed) : 1;
}

void ask_for_prompt_wakeups() {
  prctl(PR_SET_TIMERSLACK, 1);
  // Since Linux 6.12 a thread that asks for short slices may preempt others, at no extra share.
  constexpr uint64_t kShortestSlice = 100'000;
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER) {
    return;
  }
  attributes.runtime = kShortestSlice;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace sprof
