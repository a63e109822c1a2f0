#pragma once

#include <functional>
#include <list>

#include "probes/runtime/arc_table.hpp"
#include "probes/runtime/installed_patch.hpp"
#include "probes/runtime/sigtrap_keeper.hpp"
#include "probes/runtime/timing/calibration.hpp"
#include "probes/runtime/timing/event_logs.hpp"
#include "probes/runtime/watchdog.hpp"
#include "tracer/inject/stepper.hpp"

namespace sprof {

using CodeReader = std::function<std::vector<LoadedCode>(pid_t pid, pid_t tid)>;

struct ProbeContext {
  Tracer& tracer;
  Notes& notes;
  ProbeCatalog& catalog;
  SigtrapKeeper& sigtrap;
  CodeReader read_code;
  std::function<void()> replay_soon;  // A full log is waiting.
  std::function<void(pid_t, const InstalledPatch&)>
      retired;  // Late samples may still point into it.
  std::vector<CalibrationRun> calibration_runs;
};

// The probes of one address space.
//
// No signal handler is ever given an address in a stub: the thread is stepped out first. So
// handlers can unwind, logs need no lock against them, and once every thread has been stepped out
// at detach, nothing refers to the stubs and they can be unmapped.
class ProbedSpace {
 public:
  ProbedSpace(ProbeContext& context, std::shared_ptr<AddressSpace> space);
  ProbedSpace(const ProbedSpace& parent, Thread& forked_child);

  // probed_space.cpp: installing and removing.
  // Makes the probes follow `code`. Gives the reason if some could not be installed.
  std::optional<std::string> update(Process& process, std::vector<LoadedCode> code);
  bool is_untouched() const { return settled_.empty(); }
  bool is_updating() const { return is_updating_; }
  void expect_contention();
  void rearm_one_shots();
  void remove(Process& process);
  const std::list<InstalledPatch>& patches() const { return patches_; }

  // probed_space_hazards.cpp: what the process does that probes cannot live with.
  // Once there is such a reason, the probes must be removed before a trapped thread goes on.
  Obstacle reason_to_withdraw() const;
  void give_up(Obstacle reason);
  void look_for_lost_probes();
  bool claim_counter_fault(Thread& thread);  // Whether a SIGSEGV came from a stub's rdtsc.

  // probed_space_traps.cpp: whether an int3 was ours. If so, the thread can simply be resumed.
  bool claim_trap(Thread& thread);

  // probed_space_signals.cpp: keeping our addresses out of the target's sight.
  // Gives a corrected `info` if that had an address of ours in it.
  std::optional<siginfo_t> prepare_for_signal(Thread& thread, siginfo_t info);

  // probed_space_totals.cpp: moving results into the catalog.
  void collect();
  void refresh_callers(Process& process);
  EventLogs* logs() { return logs_.get(); }

 private:
  // An instruction that faulted after its probes had run, and that the handler may try again.
  struct Retry {
    static constexpr uint64_t kFlag = 0x10;  // The adjust flag.

    bool matches(const Registers& now) const {
      return now.dwarf().values == registers.dwarf().values &&
             ((now.raw.eflags ^ registers.raw.eflags) & kFlag) == 0;
    }

    Registers registers;
    RuntimeAddress copy;
  };

  bool is_settled_for(const LoadedCode& code) const;
  std::optional<std::string> set_up(TargetMapper& mapper, Thread& thread);
  bool add_arc_table(TargetMapper& mapper, uint32_t slots);
  void keep_remapped(std::vector<LoadedCode>& code) const;
  void take_own_arc_table(Thread& caller, const std::vector<Thread*>& threads);
  void start_logs(LogPool pool, Abi abi);
  std::optional<std::string> prepare(TargetMapper& mapper, const LoadedCode& code,
                                     std::list<InstalledPatch>& ready);
  void activate(InstalledPatch& installed, const std::vector<Thread*>& threads);
  void drop_unloaded(TargetMapper& mapper, pid_t pid, const std::vector<LoadedCode>& code);
  Obstacle obstacle_to_starting(const Thread& thread) const;
  void expect_closing();
  void before_fork(const Thread& thread);
  void before_restriction(const Thread& thread, int option, bool is_on);
  bool reload_patched_pages(Thread& caller);
  void publish_patched_ranges();
  bool can_spare_pages(RuntimeRange range) const;
  bool overlaps_patches(RuntimeRange range) const;
  void arm_one_shots(const InstalledPatch& installed);
  template <typename Field>
  void write_control(size_t offset, Field value) {
    memory().write(control_ + offset, bytes_of(value));
  }

  InstalledPatch* patch_with_stub(RuntimeAddress pc);
  InstalledPatch* patch_with_code(RuntimeAddress pc);
  bool claim_breakpoint(Thread& thread, Registers& registers);
  void serve(Thread& thread, Registers& registers, StubTrap trap, bool may_freeze);
  void answer(Thread& thread, Registers& registers, StubTrap trap, bool may_freeze);
  void grow(Thread& thread, const std::function<bool()>& is_needed,
            const std::function<bool(TargetMapper&)>& map);
  bool step_out(Thread& thread, bool patches_stay);
  std::optional<siginfo_t> run_to(Stepper& stepper, InstalledPatch& installed, RuntimeAddress end);
  bool rewind_from_temporary_breakpoint(Thread& thread, const InstalledPatch& installed,
                                        Registers registers);
  RuntimeAddress show_fault_at_original(Thread& thread, InstalledPatch& installed,
                                        Registers registers);
  void expect_restart(Thread& thread, const InstalledPatch& installed, Registers& registers);
  void undo_merged_trap(Thread& thread, Registers registers);
  void step_off_trampoline(Thread& thread);
  void convert_to_breakpoint(InstalledPatch& installed, uint32_t site);
  void keep_resumable(InstalledPatch& installed, const std::vector<Thread*>& threads);

  ArcEnds arc_from(RuntimeAddress return_address, ProbeId callee) const;
  void add_calls(RuntimeAddress return_address, ProbeId callee, uint64_t calls);
  bool is_inside(ProbeId function, RuntimeAddress address) const;

  const TargetMemory& memory() const { return space_->memory; }

  ProbeContext& context_;
  std::shared_ptr<AddressSpace> space_;
  std::vector<LoadedCode> code_;
  std::set<std::pair<ModuleId, uint64_t>> settled_;  // With their bias: installed, or given up.
  std::list<InstalledPatch> patches_;
  PatchJournal journal_;
  std::vector<RuntimeRange> mapped_;
  RuntimeAddress control_;
  std::shared_ptr<Watchdog> watchdog_;
  std::vector<std::shared_ptr<ArcTable>> arc_tables_;  // The last is in use.
  std::unique_ptr<EventLogs> logs_;
  std::unordered_map<pid_t, Retry> retries_;
  Obstacle reason_to_withdraw_;
  bool is_updating_ = false;
  bool has_rearmed_ = false;
  bool is_contended_ = false;
  bool can_grow_ = true;
  bool must_stay_mapped_ = false;
};

}  // namespace sprof
