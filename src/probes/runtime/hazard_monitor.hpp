#pragma once

#include "probes/runtime/patch_set.hpp"

namespace sprof {

// Watches for what a process does that probes cannot live with. Once there is a reason to withdraw,
// the probes must be removed before a trapped thread goes on.
class HazardMonitor {
 public:
  HazardMonitor(ProbeContext& context, StubMemory& memory, PatchSet& patches)
      : context_(context), memory_(memory), patches_(patches) {}

  Result<> can_start(const Thread& thread) const;
  Result<> can_go_on() const;

  // The first failure is the reason to withdraw.
  void require(const Result<>& result);

  // The hooks in the C library. The last gives whether the pages may be left as they are.
  void before_fork(const Thread& thread);
  void before_restriction(const Thread& thread, int option, bool is_on);
  void before_becoming_undumpable();
  void before_locking_memory(const Thread& thread);
  bool before_discarding(RuntimeRange range);

  void publish_patched_ranges();  // For the hook in madvise.
  void look_for_lost_probes();
  bool claim_counter_fault(Thread& thread);  // Whether a SIGSEGV came from a stub's rdtsc.

 private:
  const TargetMemory& memory() const { return memory_.target(); }

  ProbeContext& context_;
  StubMemory& memory_;
  PatchSet& patches_;
  Result<> status_;
};

}  // namespace sprof
