#include "probes/runtime/hazard_monitor.hpp"

#include <sys/prctl.h>

#include <algorithm>

#include "arch/x86/stub_registers.hpp"
#include "base/unicode.hpp"

namespace sprof {
namespace {

RuntimeRange pages_of(RuntimeRange range) {
  return {RuntimeAddress(page_start(range.start.value)),
          RuntimeAddress(whole_pages(range.end.value))};
}

}  // namespace

Result<> HazardMonitor::can_start(const Thread& thread) const {
  const Access access = Access::of(thread);
  const ProbeSettings& settings = context_.catalog.settings;
  // One-shot breakpoints need no system call, so they may do without the rest.
  const bool needs_stubs =
      context_.catalog.needs_arc_table() || context_.catalog.allocators != nullptr;
  const Result<> allowed = needs_stubs ? access.can_install_probes() : access.can_keep_probes();
  return allowed && settings.has_timing() ? access.can_time_calls() : allowed;
}

Result<> HazardMonitor::can_go_on() const {
  if (!status_) return status_;
  if (memory().has_lost_a_write()) return Failure("sprof can no longer write to its memory");
  if (memory_.has_expired_watchdog())
    return Failure("those of a related process had to be left in");
  return {};
}

void HazardMonitor::require(const Result<>& result) {
  if (status_) status_ = result;
}

// We could not reach into a non-dumpable process's child to take the probes out.
void HazardMonitor::before_fork(const Thread& thread) {
  require(Access::of(thread).can_keep_probes());
  if (status_) memory_.write_control(offsetof(StubControl, reports_forks), uint32_t{0});
}

void HazardMonitor::before_restriction(const Thread& thread, int option, bool is_on) {
  const Access access = Access::of(thread);
  const bool hides = option == PR_SET_DUMPABLE && !is_on && !Access::reaches_closed_processes();
  const bool filters = option != PR_SET_DUMPABLE && is_on && !Access::can_suspend_filters();
  if (hides) before_becoming_undumpable();
  // Together they leave no way to unpatch a child that it forks by a raw system call.
  if ((hides && !access.filters_allow("madvise")) || (filters && !access.can_inspect())) {
    require(Failure("it is both sandboxed and not dumpable; run sprof as root"));
  } else if (filters && context_.sigtrap.has_own_action(thread.process->pid)) {
    require(Failure(
        "a trap can reset its SIGTRAP handler, which could not be put back under its seccomp "
        "filter; run sprof as root"));
  }
}

void HazardMonitor::before_becoming_undumpable() {
  if (!Access::reaches_closed_processes()) {
    memory_.write_control(offsetof(StubControl, reports_forks), uint32_t{1});
  }
}

void HazardMonitor::before_locking_memory(const Thread& thread) {
  if (!Access::of(thread).has_locking_limit()) return;
  require(
      Failure("it locks its memory, and ours would count against its RLIMIT_MEMLOCK; run it with "
              "'ulimit -l unlimited'"));
}

bool HazardMonitor::before_discarding(RuntimeRange range) {
  const auto holds_it_all = [&](const InstalledPatch& installed) {
    const RuntimeRange code = pages_of(installed.code);
    return code.start <= range.start && range.end <= code.end;
  };
  const auto overlaps_it = [&](const InstalledPatch& installed) {
    return pages_of(installed.code).overlaps(range) || installed.arena.overlaps(range);
  };
  // Dropping a file's code only saves memory, so the program cannot tell if that is left undone.
  if (std::ranges::any_of(patches_.all(), holds_it_all)) return true;
  if (std::ranges::any_of(patches_.all(), overlaps_it)) {
    require(Failure("it drops pages that hold probes, with madvise"));
  }
  return false;
}

void HazardMonitor::publish_patched_ranges() {
  if (!memory_.has_control()) return;
  StubControl::Ranges ranges{};
  size_t count = 0;
  for (const InstalledPatch& installed : patches_.all()) {
    for (const RuntimeRange range : {pages_of(installed.code), installed.arena}) {
      if (range.size() == 0) continue;
      // When the table is full, its last range takes in everything.
      const bool is_last = count + 2 == ranges.size();
      ranges[count] = is_last ? std::array<uint64_t, 2>{0, UINT64_MAX}
                              : std::array{range.start.value, range.end.value};
      if (!is_last) ++count;
    }
  }
  memory_.write_control(offsetof(StubControl, patched), ranges);
}

// A page that is dropped or mapped anew comes back from the file, without our patches.
void HazardMonitor::look_for_lost_probes() {
  for (const InstalledPatch& installed : patches_.all()) {
    const LoadBias bias = installed.placement.bias;
    // During a pause, one-shot breakpoints go without being counted as hit.
    if (PatchJournal::has_lost_a_page(memory(), bias, *installed.bytes) ||
        (context_.catalog.is_recording &&
         PatchJournal::has_lost_a_page(memory(), bias, installed.pending_one_shots()))) {
      require(Failure("it has reloaded code of {} from the file, and what ran there was missed",
                      displayable(installed.module->binary->path())));
    }
  }
}

// PR_SET_TSC and strict seccomp make the instruction fault.
bool HazardMonitor::claim_counter_fault(Thread& thread) {
  auto registers = thread.registers();
  const InstalledPatch* installed = registers ? patches_.with_stub(registers->pc()) : nullptr;
  if (installed == nullptr || installed->origin_of(registers->pc()).pushed < STUB_SKIPPED_STACK ||
      memory().read_word(registers->pc(), sizeof kRdtsc) != kRdtsc) {
    return false;
  }
  emulate_cycle_counter_read(*registers);
  thread.set_registers(*registers);
  require(Failure("it may no longer read the time-stamp counter; --calls does not need that"));
  return true;
}

}  // namespace sprof
