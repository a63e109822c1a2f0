#pragma once

#include <unordered_map>

#include "probes/runtime/hazard_monitor.hpp"
#include "probes/runtime/timing/call_timer.hpp"
#include "tracer/inject/stepper.hpp"

namespace sprof {

// Moves stopped threads between the target's own code and its copies in the stubs.
//
// No signal handler is ever given an address in a stub: the thread is stepped out first. So
// handlers can unwind, logs need no lock against them, and once every thread has been stepped out
// at detach, nothing refers to the stubs and they can be unmapped.
class ThreadRedirector {
 public:
  // Answers a stub's trap, which a thread may run into on its way out.
  using Server = std::function<void(Thread&, Registers&, StubTrap, bool may_freeze)>;

  ThreadRedirector(ProbeContext& context, StubMemory& memory, PatchSet& patches, CallTimer& timer,
                   HazardMonitor& hazards, Server serve)
      : context_(context),
        memory_(memory),
        patches_(patches),
        timer_(timer),
        hazards_(hazards),
        serve_(std::move(serve)) {}

  // Whether an int3 was ours. If so, the thread can simply be resumed.
  bool claim_trap(Thread& thread);

  // Gives a corrected `info` if that had an address of ours in it.
  std::optional<siginfo_t> prepare_for_signal(Thread& thread, siginfo_t info);

  // Gives whether the thread is now outside the stubs.
  bool step_out(Thread& thread, bool patches_stay);

 private:
  // An instruction that faulted after its probes had run, and that the handler may try again.
  struct Retry {
    Registers registers;
    RuntimeAddress copy;
  };

  bool claim_breakpoint(Thread& thread, Registers& registers);
  void undo_merged_trap(Thread& thread, Registers registers);
  void expect_restart(Thread& thread, const InstalledPatch& installed, Registers& registers);
  std::optional<siginfo_t> run_to(Stepper& stepper, InstalledPatch& installed, RuntimeAddress end);
  bool rewind_from_temporary_breakpoint(Thread& thread, const InstalledPatch& installed,
                                        Registers registers);
  RuntimeAddress show_fault_at_original(Thread& thread, InstalledPatch& installed,
                                        Registers registers);
  void step_off_trampoline(Thread& thread);
  const TargetMemory& memory() const { return memory_.target(); }

  ProbeContext& context_;
  StubMemory& memory_;
  PatchSet& patches_;
  CallTimer& timer_;
  HazardMonitor& hazards_;
  Server serve_;
  std::unordered_map<pid_t, Retry> retries_;
};

}  // namespace sprof
