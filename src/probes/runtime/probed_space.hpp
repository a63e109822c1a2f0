#pragma once

#include <set>

#include "probes/runtime/call_counter.hpp"
#include "probes/runtime/thread_redirector.hpp"
#include "probes/runtime/trap_net.hpp"

namespace sprof {

// The probes of one address space. It keeps them in step with the code that is loaded, and hands
// each stub's trap to the part that it concerns.
class ProbedSpace {
 public:
  ProbedSpace(ProbeContext& context, std::shared_ptr<AddressSpace> space);
  ProbedSpace(const ProbedSpace& parent, Thread& forked_child);
  ProbedSpace(const ProbedSpace&) = delete;
  ProbedSpace& operator=(const ProbedSpace&) = delete;

  // Makes the probes follow `loaded`. Fails if some could not be installed.
  Result<> update(Process& process, std::vector<LoadedCode> loaded);
  bool is_untouched() const { return seen_.empty(); }
  bool is_updating() const { return is_updating_; }
  void remove(Process& process);

  void look_for_lost_probes();
  void refresh_callers(Process& process);
  void collect();  // Moves the results so far into the catalog.

  PatchSet& patches() { return patches_; }
  CallCounter& counter() { return counter_; }
  CallTimer& timer() { return timer_; }
  HazardMonitor& hazards() { return hazards_; }
  TrapNet& net() { return net_; }
  ThreadRedirector& redirector() { return redirector_; }

 private:
  Result<> install_new(pid_t pid, const std::vector<Thread*>& threads);
  Result<InstalledPatch> prepare(TargetMapper& mapper, Thread& caller, const LoadedCode& code);
  Result<> set_up(TargetMapper& mapper, Abi abi);
  void take_own_arc_table(Thread& caller, const std::vector<Thread*>& threads);
  void serve(Thread& thread, Registers& registers, StubTrap trap, bool may_freeze);
  void answer(Thread& thread, Registers& registers, StubTrap trap, bool may_freeze);
  void follow_loader(Thread& thread);

  ProbeContext& context_;
  StubMemory memory_;
  CodeLayout code_;
  PatchSet patches_{context_, memory_};
  CallCounter counter_{context_.catalog, memory_, code_};
  CallTimer timer_{context_, memory_, code_};
  HazardMonitor hazards_{context_, memory_, patches_};
  TrapNet net_{context_, memory_};
  ThreadRedirector redirector_{context_, memory_,  patches_,
                               timer_,   hazards_, std::bind_front(&ProbedSpace::serve, this)};
  std::set<std::pair<ModuleId, uint64_t>> seen_;  // Modules and their bias: patched, or given up.
  bool is_updating_ = false;
};

}  // namespace sprof
