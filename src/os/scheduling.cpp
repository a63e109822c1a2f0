#include "os/scheduling.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdint>

namespace sprof {

size_t usable_cpu_count() {
  std::array<cpu_set_t, 8> allowed{};  // For the kernel's limit of 8,192 CPUs.
  if (sched_getaffinity(0, sizeof allowed, allowed.data()) != 0) return 1;
  return static_cast<size_t>(CPU_COUNT_S(sizeof allowed, allowed.data()));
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
