#include "probes/plan/flag_liveness.hpp"

namespace sprof {
namespace {

// Follows the routine's own direct jumps for a while. Beyond that, `is_read_beyond` answers.
bool reads_inherited_flag(const Routine& routine, ElfAddress address, auto is_read_beyond) {
  int budget = 200;
  std::vector<std::pair<ElfAddress, uint16_t>> pending{{address, kStatusFlags}};
  while (!pending.empty()) {
    auto [at, flags] = pending.back();
    pending.pop_back();
    const Step* step = routine.step_at(at);
    if (step == nullptr || step->address != at || --budget <= 0) {
      if (is_read_beyond(Flow::Jump)) return true;
      continue;
    }
    if ((step->flags_read & flags) != 0) return true;
    flags &= static_cast<uint16_t>(~step->flags_written);
    if (flags == 0) continue;
    if (step->flow != Flow::Next && !step->is_direct_jump()) {
      if (is_read_beyond(step->flow)) return true;
      continue;
    }
    if (step->is_direct_jump()) pending.emplace_back(step->target, flags);
    if (step->continues()) pending.emplace_back(step->end(), flags);
  }
  return false;
}

}  // namespace

bool flags_are_live_at(const Routine& routine, ElfAddress address, bool obeys_abi) {
  return reads_inherited_flag(routine, address, [&](Flow flow) {
    return !obeys_abi || (flow != Flow::Call && flow != Flow::IndirectCall && flow != Flow::Return);
  });
}

bool passes_flags_through_calls(CodeAnalysis& analysis) {
  for (const Routine& routine : analysis.routines()) {
    for (const Step& step : routine.steps) {
      if (!step.is_reached || !step.is_call()) continue;
      const auto reads_at = [&](ElfAddress address) {
        const Routine* holder = analysis.routine_at(address);
        return holder != nullptr && holder->contains(address) &&
               reads_inherited_flag(*holder, address, [](Flow) { return false; });
      };
      if (reads_at(step.end()) || (step.flow == Flow::Call && reads_at(step.target))) return true;
    }
  }
  return false;
}

}  // namespace sprof
