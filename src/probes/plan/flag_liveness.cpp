#include "probes/plan/flag_liveness.hpp"

namespace sprof {
namespace {

constexpr uint16_t kCarryFlag = 1;  // The one that `inc` leaves alone.
constexpr FlagBarriers kEveryBarrier{true, true, true};

bool is_barrier(Flow flow, FlagBarriers barriers) {
  if (flow == Flow::IndirectJump) return barriers.indirect_jumps;
  return barriers.calls &&
         (flow == Flow::Call || flow == Flow::IndirectCall || flow == Flow::Return);
}

enum class FlagUse { Dead, Read, Unknown };

// Follows the routine's own direct jumps for a while.
FlagUse use_of_flags_at(const Routine& routine, ElfAddress address, FlagBarriers barriers) {
  int budget = 200;
  FlagUse use = FlagUse::Dead;
  std::vector<std::pair<ElfAddress, uint16_t>> pending{{address, kStatusFlags & ~kCarryFlag}};
  while (!pending.empty()) {
    auto [at, flags] = pending.back();
    pending.pop_back();
    const Step* step = routine.step_at(at);
    if (step == nullptr || step->address != at || --budget <= 0) {
      use = FlagUse::Unknown;
      continue;
    }
    if ((step->flags_read & flags) != 0) return FlagUse::Read;
    flags &= static_cast<uint16_t>(~step->flags_written);
    if (flags == 0) continue;
    if (step->flow != Flow::Next && !step->is_direct_jump()) {
      if (!is_barrier(step->flow, barriers)) use = FlagUse::Unknown;
      continue;
    }
    if (step->is_direct_jump() && (routine.contains(step->target) || !barriers.jumps_out)) {
      pending.emplace_back(step->target, flags);
    }
    if (step->continues()) pending.emplace_back(step->end(), flags);
  }
  return use;
}

}  // namespace

FlagBarriers flag_barriers_of(CodeAnalysis& analysis) {
  const auto holder_of = [&](ElfAddress address) {
    const Routine* holder = analysis.routine_at(address);
    return holder != nullptr && holder->contains(address) ? holder : nullptr;
  };
  const auto reads_at = [&](ElfAddress address) {
    const Routine* holder = holder_of(address);
    return holder != nullptr && use_of_flags_at(*holder, address, kEveryBarrier) == FlagUse::Read;
  };
  FlagBarriers barriers = kEveryBarrier;
  for (const Routine& routine : analysis.routines()) {
    for (const Step& step : routine.steps) {
      if (!step.is_reached) continue;
      if (step.is_entrance && barriers.indirect_jumps && reads_at(step.address)) {
        barriers.indirect_jumps = false;
      }
      if (step.is_direct_jump() && !routine.contains(step.target)) {
        const bool is_known =
            holder_of(step.target) != nullptr || analysis.binary().is_in_plt(step.target);
        barriers.jumps_out &= is_known && !reads_at(step.target);
      }
      if (!step.is_call()) continue;
      if (reads_at(step.end()) || (step.flow == Flow::Call && reads_at(step.target))) return {};
    }
  }
  barriers.indirect_jumps &= barriers.jumps_out;
  return barriers;
}

bool flags_are_live_at(const Routine& routine, ElfAddress address, FlagBarriers barriers) {
  return use_of_flags_at(routine, address, barriers) != FlagUse::Dead;
}

}  // namespace sprof
