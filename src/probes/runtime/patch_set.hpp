#pragma once

#include <list>

#include "probes/runtime/code_layout.hpp"
#include "probes/runtime/probe_context.hpp"
#include "probes/runtime/stub_memory.hpp"
#include "tracer/inject/patch_journal.hpp"

namespace sprof {

// The module patches of one address space. Every write to the target's own code goes through here.
class PatchSet {
 public:
  PatchSet(ProbeContext& context, StubMemory& memory) : context_(context), memory_(memory) {}
  void inherit(const PatchSet& parent, const Process& child);

  const std::list<InstalledPatch>& all() const { return patches_; }
  InstalledPatch* with_stub(RuntimeAddress pc);
  InstalledPatch* with_code(RuntimeAddress pc);

  // Maps and writes the stubs. Nothing leads to them until the patch is installed, which needs the
  // `threads` of a frozen process, with their own registers.
  Result<InstalledPatch> prepare(TargetMapper& mapper, const LoadedCode& code);
  Result<> install(InstalledPatch prepared, const std::vector<Thread*>& threads);

  void convert_to_breakpoint(InstalledPatch& installed, uint32_t site);
  void disarm_one_shot(const InstalledPatch& installed, const BytePatch& one_shot);
  void rearm_one_shots();
  void expect_contention();   // From now on, several threads may add to a counter.
  void note_single_thread();  // Only one is left in this address space.
  bool is_contended() const { return is_contended_; }
  void collect_counters();

  void keep_remapped(CodeLayout& code) const;
  void drop_unloaded(TargetMapper& mapper, pid_t pid, const CodeLayout& code);

  // Puts the original bytes back, and gives whether it could. `caller` is null if no thread is
  // left.
  bool restore_code(Thread* caller);

 private:
  void arm_one_shots(const InstalledPatch& installed);
  void set_contended(bool is_contended);
  void keep_resumable(InstalledPatch& installed, const std::vector<Thread*>& threads);
  bool reload_patched_pages(Thread& caller);
  const TargetMemory& memory() const { return memory_.target(); }

  ProbeContext& context_;
  StubMemory& memory_;
  std::list<InstalledPatch> patches_;
  PatchJournal journal_;
  bool has_rearmed_ = false;
  bool is_contended_ = false;
  Instant contended_until_;
  nanoseconds shortest_contention_ = std::chrono::milliseconds(250);
};

}  // namespace sprof
