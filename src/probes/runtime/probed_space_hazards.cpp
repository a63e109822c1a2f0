#include <fmt/format.h>
#include <sys/prctl.h>

#include <algorithm>

#include "arch/x86/instruction.hpp"
#include "base/unicode.hpp"
#include "probes/runtime/probed_space.hpp"

namespace sprof {
namespace {

RuntimeRange pages_of(RuntimeRange range) {
  return {RuntimeAddress(page_start(range.start.value)),
          RuntimeAddress(whole_pages(range.end.value))};
}

}  // namespace

Obstacle ProbedSpace::reason_to_withdraw() const {
  if (reason_to_withdraw_) return reason_to_withdraw_;
  if (memory().has_lost_a_write()) return "sprof can no longer write to its memory";
  if (watchdog_ && watchdog_->has_expired()) return "those of a related process had to be left in";
  return std::nullopt;
}

Obstacle ProbedSpace::obstacle_to_starting(const Thread& thread) const {
  const Access access = Access::of(thread);
  // One-shot breakpoints need no system call, so they may do without the rest.
  const Obstacle obstacle = context_.catalog.settings.patterns.empty() ? access.to_keep_probes()
                                                                       : access.to_plant_probes();
  return obstacle || !context_.catalog.settings.has_timing() ? obstacle : access.to_time_calls();
}

void ProbedSpace::give_up(Obstacle reason) {
  if (!reason_to_withdraw_) reason_to_withdraw_ = std::move(reason);
}

void ProbedSpace::expect_closing() {
  if (!Access::reaches_closed_processes()) {
    write_control(offsetof(StubControl, reports_forks), uint32_t{1});
  }
}

// We could not reach into a closed process's child to take the probes out.
void ProbedSpace::before_fork(const Thread& thread) {
  give_up(Access::of(thread).to_keep_probes());
  if (!reason_to_withdraw_) write_control(offsetof(StubControl, reports_forks), uint32_t{0});
}

void ProbedSpace::before_restriction(const Thread& thread, int option, bool is_on) {
  const Access access = Access::of(thread);
  const bool closes = option == PR_SET_DUMPABLE && !is_on && !Access::reaches_closed_processes();
  const bool filters = option != PR_SET_DUMPABLE && is_on && !Access::can_suspend_filters();
  if (closes) expect_closing();
  // Together they leave no way to rescue a child that it forks behind the C library's back.
  if ((closes && !access.filters_allow("madvise")) || (filters && access.to_inspect())) {
    give_up("it is both sandboxed and not dumpable; run sprof as root");
  } else if (filters && context_.sigtrap.has_own_action(thread.process->pid)) {
    give_up(
        "a trap can reset its SIGTRAP handler, which could not be put back under its seccomp "
        "filter; run sprof as root");
  }
}

// A page that is dropped or mapped anew comes back from the file, without our patches.
void ProbedSpace::look_for_lost_probes() {
  if (is_updating_) return;
  for (const InstalledPatch& installed : patches_) {
    const LoadBias bias = installed.placement.bias;
    // During a pause, one-shot breakpoints go without being counted as hit.
    if (PatchJournal::has_lost_a_page(memory(), bias, *installed.bytes) ||
        (context_.catalog.is_recording &&
         PatchJournal::has_lost_a_page(memory(), bias, installed.pending_one_shots()))) {
      give_up(fmt::format("it has reloaded code of {} from the file, and what ran there was missed",
                          displayable(installed.module->binary->path())));
    }
  }
}

void ProbedSpace::publish_patched_ranges() {
  if (!watchdog_) return;
  StubControl::Ranges ranges{};
  size_t count = 0;
  for (const InstalledPatch& installed : patches_) {
    for (const RuntimeRange range : {pages_of(installed.code), installed.arena}) {
      if (range.size() == 0) continue;
      // When the table is full, its last range takes in everything.
      const bool is_last = count + 2 == ranges.size();
      ranges[count] = is_last ? std::array<uint64_t, 2>{0, UINT64_MAX}
                              : std::array{range.start.value, range.end.value};
      if (!is_last) ++count;
    }
  }
  write_control(offsetof(StubControl, patched), ranges);
}

// Dropping a file's code only saves memory, so the program cannot tell if that is left undone.
bool ProbedSpace::can_spare_pages(RuntimeRange range) const {
  return std::any_of(patches_.begin(), patches_.end(), [&](const InstalledPatch& installed) {
    const RuntimeRange code = pages_of(installed.code);
    return code.start <= range.start && range.end <= code.end;
  });
}

bool ProbedSpace::overlaps_patches(RuntimeRange range) const {
  return std::any_of(patches_.begin(), patches_.end(), [&](const InstalledPatch& installed) {
    return pages_of(installed.code).overlaps(range) || installed.arena.overlaps(range);
  });
}

// The last resort, for memory that we cannot write.
bool ProbedSpace::reload_patched_pages(Thread& caller) {
  TargetMapper mapper(context_.tracer, caller, mapped_);
  bool is_clean = true;
  for (const InstalledPatch& installed : patches_) {
    std::set<uint64_t> pages;
    for (const BytePatches& patches : {installed.bytes, installed.module->patch.one_shots}) {
      for (const BytePatch& patch : *patches) {
        pages.insert(page_start(installed.placement.bias.to_runtime(patch.address).value));
      }
    }
    for (const uint64_t page : pages) {
      is_clean &= !installed.module->binary->has_text_relocations() &&
                  mapper.reload_from_file(RuntimeAddress(page));
    }
    // The file may be a copy that the program has made of its code, patches and all.
    is_clean &= memory().is_refused() ||
                PatchJournal::is_pristine(memory(), installed.placement.bias, *installed.bytes);
  }
  return is_clean;
}

// PR_SET_TSC and strict seccomp make the instruction fault.
bool ProbedSpace::claim_counter_fault(Thread& thread) {
  auto registers = thread.registers();
  const InstalledPatch* installed = registers ? patch_with_stub(registers->pc()) : nullptr;
  if (installed == nullptr || installed->origin_of(registers->pc()).pushed < STUB_SKIPPED_STACK ||
      memory().read_word(registers->pc(), sizeof kRdtsc) != kRdtsc) {
    return false;
  }
  const uint64_t cycles = read_cycle_counter();
  registers->raw.rax = static_cast<uint32_t>(cycles);
  registers->raw.rdx = cycles >> 32;
  registers->raw.rip += sizeof kRdtsc;
  thread.set_registers(*registers);
  give_up("it may no longer read the time-stamp counter; --calls does not need that");
  return true;
}

}  // namespace sprof
