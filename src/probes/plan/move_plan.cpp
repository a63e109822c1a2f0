#include "probes/plan/move_plan.hpp"

#include <map>
#include <unordered_set>

#include "arch/x86/stub_assembler.hpp"

namespace sprof {
namespace {

// A thread may sleep in a system call for ever, and a moved call costs a mispredicted return.
bool moves_freely(const Step& step) {
  return step.is_movable && step.is_reached && !step.is_split && !step.leaves_return_address();
}

bool is_movable_call(const CodeAnalysis& analysis, const Step& step) {
  return step.is_call() && step.is_reached && !step.is_split && can_be_copied(analysis, step);
}

void find_patch_sites(Routine& routine) {
  bool has_moved_target = false;
  for (size_t index = 0; index < routine.steps.size(); ++index) {
    Step& step = routine.steps[index];
    const Step* previous = routine.adjoins_previous(index) ? &routine.steps[index - 1] : nullptr;
    const bool is_fallen_into = previous != nullptr && previous->continues() &&
                                !previous->is_padding &&
                                (!previous->is_moved || previous->is_split);
    step.is_patch_site = step.is_moved && (step.is_entrance || step.is_split || is_fallen_into);
    has_moved_target |= step.is_moved && step.is_branch_target && !step.is_patch_site;
  }
  if (!has_moved_target) return;
  for (const Step& step : routine.steps) {
    if (!step.is_direct_jump() || (step.is_moved && !step.is_split)) continue;
    Step* target = routine.step_starting(step.target);
    if (target != nullptr && target->is_moved) target->is_patch_site = true;
  }
}

// Something may arrive in its middle: a jump, or the kernel as it restarts a system call.
bool takes_only_int3(const Step& step) {
  return step.is_split || step.flow == Flow::SystemCall;
}

// How many bytes a patch site may overwrite, up to a jump's.
unsigned free_bytes_at(const Routine& routine, size_t index) {
  if (takes_only_int3(routine.steps[index])) return 1;
  unsigned bytes = routine.steps[index].length;
  while (bytes < kJumpSize && routine.adjoins_previous(++index)) {
    const Step& next = routine.steps[index];
    if (!next.is_padding && (!next.is_moved || next.is_patch_site || takes_only_int3(next))) break;
    bytes += next.length;
  }
  return std::min(bytes, kJumpSize);
}

struct ShortSites {
  int breakpoints = 0;
  int short_jumps = 0;
};

ShortSites short_sites_of(Routine& routine) {
  find_patch_sites(routine);
  ShortSites sites;
  for (size_t index = 0; index < routine.steps.size(); ++index) {
    if (!routine.steps[index].is_patch_site) continue;
    const unsigned bytes = free_bytes_at(routine, index);
    if (bytes < kJumpSize) ++(bytes < kShortJumpSize ? sites.breakpoints : sites.short_jumps);
  }
  return sites;
}

bool runs_on_into(const Routine& routine, size_t index) {
  return routine.adjoins_previous(index) && !routine.steps[index].is_barrier();
}

void move_window_around(const CodeAnalysis& analysis, Routine& routine, size_t probed) {
  auto& steps = routine.steps;
  steps[probed].is_moved = true;
  if (steps[probed].is_split) return;
  size_t first = probed;
  size_t end = probed + 1;
  const auto is_short = [&] { return steps[end - 1].end() - steps[first].address < kJumpSize; };
  while (is_short() && runs_on_into(routine, first) && steps[first - 1].is_moved) --first;
  for (; is_short() && runs_on_into(routine, end); ++end) {
    if (!steps[end].is_padding && !moves_freely(steps[end])) break;
    steps[end].is_moved = !steps[end].is_padding;
  }
  while (is_short() && runs_on_into(routine, first) && moves_freely(steps[first - 1])) {
    steps[--first].is_moved = true;
  }
  if (is_short() && runs_on_into(routine, end) && is_movable_call(analysis, steps[end])) {
    steps[end].is_moved = true;
  }
}

void move_windows(const CodeAnalysis& analysis, Routine& routine) {
  for (Step& step : routine.steps) step.is_moved = false;
  for (size_t index = 0; index < routine.steps.size(); ++index) {
    if (routine.steps[index].needs_probe) move_window_around(analysis, routine, index);
  }
}

// Between two calls there is often nothing to probe, and then nothing is gained by a visit.
void leave_plain_stretches(Routine& routine) {
  auto& steps = routine.steps;
  for (size_t first = 0; first < steps.size(); ++first) {
    if (!steps[first].is_moved || !steps[first].is_entrance) continue;
    size_t end = first;
    while (end < steps.size() && steps[end].is_moved && !steps[end].needs_probe &&
           !steps[end].is_direct_jump() && (end == first || runs_on_into(routine, end))) {
      if (!steps[end++].continues()) break;
    }
    const bool goes_on_in_copy = end < steps.size() && steps[end].is_moved &&
                                 !steps[end].is_entrance &&
                                 (end == first || steps[end - 1].continues());
    if (goes_on_in_copy) continue;
    for (size_t index = first; index < end; ++index) steps[index].is_moved = false;
  }
}

void move_whole(const CodeAnalysis& analysis, Routine& routine) {
  for (Step& step : routine.steps) step.is_moved = step.needs_probe || moves_freely(step);
  leave_plain_stretches(routine);
  // A call one byte after an entrance would leave too few bytes even for a short jump.
  for (size_t index = 1; index < routine.steps.size(); ++index) {
    const Step& previous = routine.steps[index - 1];
    Step& step = routine.steps[index];
    step.is_moved |= previous.is_moved && previous.is_entrance && previous.length == 1 &&
                     !step.is_entrance && is_movable_call(analysis, step);
  }
}

void move_probed_only(Routine& routine) {
  for (size_t index = 0; index < routine.steps.size(); ++index) {
    Step& step = routine.steps[index];
    // A thread that has just trapped stands one byte further on. No thread must be there for any
    // other reason, or a sample could not tell which instruction it has reached.
    const bool follows_lone_byte = runs_on_into(routine, index) &&
                                   routine.steps[index - 1].needs_probe &&
                                   routine.steps[index - 1].length == 1;
    step.is_moved = step.needs_probe || (follows_lone_byte && moves_freely(step));
  }
}

// Runs of bytes that nothing executes any more.
class SpareBytes {
 public:
  void add_from(const Routine& routine) {
    ElfRange run;
    ElfAddress reserved_until;
    for (size_t index = 0; index < routine.steps.size(); ++index) {
      const Step& step = routine.steps[index];
      if (step.is_patch_site) reserved_until = step.address + free_bytes_at(routine, index);
      if (!step.is_padding && (!step.is_moved || takes_only_int3(step))) continue;
      const ElfAddress start = std::max(step.address, reserved_until);
      if (start >= step.end()) continue;
      if (start != run.end) add(std::exchange(run, {start, start}));
      run.end = step.end();
    }
    add(run);
  }

  std::optional<ElfAddress> take_within(ElfRange reach) {
    for (auto run = starts_.lower_bound(reach.start + kJumpSize); run != starts_.end(); ++run) {
      const ElfRange range{run->second, run->first};
      const ElfAddress trampoline = std::max(range.start, reach.start);
      if (trampoline >= reach.end) break;
      if (trampoline + kJumpSize > range.end) continue;
      starts_.erase(run);
      add({range.start, trampoline});
      add({trampoline + kJumpSize, range.end});
      return trampoline;
    }
    return std::nullopt;
  }

 private:
  void add(ElfRange run) {
    if (run.size() >= kJumpSize) starts_[run.end] = run.start;
  }

  std::map<ElfAddress, ElfAddress> starts_;  // By end.
};

ElfRange short_jump_reach(ElfAddress site) {
  const ElfAddress from = site + kShortJumpSize;
  return {from - std::min<uint64_t>(from.value, 128), from + 128};
}

bool move_next_call(const CodeAnalysis& analysis, Routine& routine, ElfAddress site) {
  auto index = static_cast<size_t>(routine.step_at(site) - routine.steps.data()) + 1;
  while (runs_on_into(routine, index) && routine.steps[index].is_moved) ++index;
  if (!runs_on_into(routine, index) || !is_movable_call(analysis, routine.steps[index]))
    return false;
  routine.steps[index].is_moved = true;
  return true;
}

// Moves a straight run that is long enough for its own patch site and a trampoline behind it.
bool clear_trampoline(Routine& routine, ElfRange reach) {
  if (routine.is_opaque) return false;
  auto& steps = routine.steps;
  const auto is_too_early = [&](const Step& s) { return s.address + kJumpSize < reach.start; };
  auto first =
      size_t(std::partition_point(steps.begin(), steps.end(), is_too_early) - steps.begin());
  for (; first < steps.size() && reach.contains(steps[first].address + kJumpSize); ++first) {
    const bool is_joined = runs_on_into(routine, first) && steps[first - 1].is_moved;
    const ElfAddress goal = steps[first].address + (is_joined ? kJumpSize : 2 * kJumpSize);
    if (steps[first].is_moved) continue;
    for (size_t last = first; moves_freely(steps[last]); ++last) {
      if (steps[last].end() >= goal) {
        for (size_t index = first; index <= last; ++index) steps[index].is_moved = true;
        return true;
      }
      if (!runs_on_into(routine, last + 1)) break;
    }
  }
  return false;
}

class PatchSitePlacer {
 public:
  PatchSitePlacer(CodeAnalysis& analysis, const std::vector<const Routine*>& breakpoints_only)
      : analysis_(analysis), breakpoints_only_(breakpoints_only.begin(), breakpoints_only.end()) {}

  std::vector<PatchSite> place() {
    constexpr int kMostRounds = 6;
    for (int round = 1;; ++round) {
      std::vector<PatchSite> patch_sites = list_patch_sites();
      const std::vector<ElfAddress> without_trampoline = find_trampolines(patch_sites);
      if (round == kMostRounds || !free_trampoline_bytes(without_trampoline)) return patch_sites;
    }
  }

 private:
  std::vector<PatchSite> list_patch_sites() {
    std::vector<PatchSite> patch_sites;
    for (Routine& routine : analysis_.routines()) {
      find_patch_sites(routine);
      const bool may_jump = !breakpoints_only_.contains(&routine);
      for (size_t index = 0; index < routine.steps.size(); ++index) {
        if (!routine.steps[index].is_patch_site) continue;
        const unsigned bytes = may_jump ? free_bytes_at(routine, index) : 1;
        patch_sites.push_back(
            {routine.steps[index].address, bytes == kJumpSize ? PatchSite::Kind::Jump
                                           : bytes > 1        ? PatchSite::Kind::ShortJump
                                                              : PatchSite::Kind::Breakpoint});
      }
    }
    std::sort(
        patch_sites.begin(), patch_sites.end(),
        [](const PatchSite& left, const PatchSite& right) { return left.address < right.address; });
    return patch_sites;
  }

  std::vector<ElfAddress> find_trampolines(std::vector<PatchSite>& patch_sites) {
    SpareBytes spare;
    for (const Routine& routine : analysis_.routines()) spare.add_from(routine);
    std::vector<ElfAddress> without_trampoline;
    for (PatchSite& site : patch_sites) {
      if (site.kind != PatchSite::Kind::ShortJump) continue;
      if (const auto trampoline = spare.take_within(short_jump_reach(site.address))) {
        site.trampoline = *trampoline;
      } else {
        site.kind = PatchSite::Kind::Breakpoint;
        without_trampoline.push_back(site.address);
      }
    }
    return without_trampoline;
  }

  bool free_trampoline_bytes(const std::vector<ElfAddress>& without_trampoline) {
    bool has_changed = false;
    for (const ElfAddress site : without_trampoline) {
      const auto near = analysis_.routines_near(site);
      has_changed |= std::any_of(near.begin(), near.end(),
                                 [&](Routine* routine) {
                                   return !breakpoints_only_.contains(routine) &&
                                          clear_trampoline(*routine, short_jump_reach(site));
                                 }) ||
                     move_next_call(analysis_, *analysis_.routine_at(site), site);
    }
    return has_changed;
  }

  CodeAnalysis& analysis_;
  std::unordered_set<const Routine*> breakpoints_only_;
};

}  // namespace

bool can_be_copied(const CodeAnalysis& analysis, const Step& step) {
  return step.is_movable && (step.flow != Flow::IndirectCall ||
                             StubAssembler::can_reuse_operand(
                                 analysis.abi(), analysis.binary().bytes_at(step.address)));
}

void choose_moves(CodeAnalysis& analysis, Routine& routine, MoveStyle style) {
  if (style == MoveStyle::Breakpoints) return move_probed_only(routine);
  move_windows(analysis, routine);
  const ShortSites windows = short_sites_of(routine);
  const bool windows_fit = windows.breakpoints == 0 && windows.short_jumps == 0;
  if (routine.is_opaque || (windows_fit && style == MoveStyle::Windows)) return;
  move_whole(analysis, routine);
  const ShortSites whole = short_sites_of(routine);
  const bool is_better = whole.breakpoints < windows.breakpoints ||
                         (whole.breakpoints == windows.breakpoints &&
                          (style == MoveStyle::Whole || whole.short_jumps < windows.short_jumps));
  if (!is_better) move_windows(analysis, routine);
}

std::vector<PatchSite> place_patch_sites(CodeAnalysis& analysis,
                                         const std::vector<const Routine*>& breakpoints_only) {
  return PatchSitePlacer(analysis, breakpoints_only).place();
}

}  // namespace sprof
