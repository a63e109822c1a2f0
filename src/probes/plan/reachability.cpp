#include "probes/plan/reachability.hpp"

#include <set>

namespace sprof {
namespace {

// With -fsplit-stack, __morestack calls the code that lies just past its own return site.
void open_after_call_and_return(Routine& routine) {
  for (size_t index = 2; index < routine.steps.size(); ++index) {
    routine.steps[index].is_entrance |= routine.steps[index].is_branch_target &&
                                        routine.steps[index - 1].flow == Flow::Return &&
                                        routine.steps[index - 2].flow == Flow::Call;
  }
}

void flood_from_entrances(Routine& routine) {
  std::vector<Step*> pending;
  for (Step& step : routine.steps) {
    if (step.is_entrance || step.is_split) pending.push_back(&step);
  }
  while (!pending.empty()) {
    auto index = static_cast<size_t>(pending.back() - routine.steps.data());
    pending.pop_back();
    for (; !routine.steps[index].is_reached && !routine.steps[index].may_be_data; ++index) {
      Step& step = routine.steps[index];
      step.is_reached = true;
      Step* target = step.is_direct_jump() ? routine.step_starting(step.target) : nullptr;
      if (target != nullptr) pending.push_back(target);
      if (!step.continues() || !routine.adjoins_previous(index + 1)) break;
    }
  }
}

std::optional<std::pair<unsigned, int64_t>> frame_rule_at(Binary& binary, ElfAddress address) {
  const auto row = binary.cfi_row_at(address);
  if (!row || row->cfa_expression) return std::nullopt;
  return std::pair(row->cfa_register, row->cfa_offset);
}

bool is_near_entry_or_return(const Routine& routine, size_t index) {
  constexpr size_t kNear = 6;
  if (routine.steps[index].address - routine.parts.front().start <= kJumpSize) return true;
  const auto ahead = std::span(routine.steps).subspan(index);
  return std::any_of(ahead.begin(), ahead.begin() + ptrdiff_t(std::min(kNear, ahead.size())),
                     [](const Step& step) { return step.flow == Flow::Return; });
}

// A computed jump can land only where the stack looks as it does at the jump. That clears the
// prologue and the epilogues, which is where call probes go.
void open_to_computed_jumps(Routine& routine, Binary& binary) {
  std::set<std::optional<std::pair<unsigned, int64_t>>> at_jumps;
  for (const Step& step : routine.steps) {
    if (step.flow == Flow::IndirectJump) at_jumps.insert(frame_rule_at(binary, step.address));
  }
  const bool knows_frames = !routine.is_undecodable && !at_jumps.contains(std::nullopt);
  for (size_t index = 0; index < routine.steps.size(); ++index) {
    Step& step = routine.steps[index];
    if (!routine.contains(step.address)) continue;
    if (knows_frames && is_near_entry_or_return(routine, index)) {
      const auto rule = frame_rule_at(binary, step.address);
      if (rule && !at_jumps.contains(rule)) continue;
    }
    step.is_entrance = true;
  }
}

}  // namespace

void find_reachable_steps(Routine& routine, Binary& binary) {
  routine.is_opaque |= routine.is_undecodable;
  if (routine.is_opaque && routine.has_indirect_jump) open_to_computed_jumps(routine, binary);
  open_after_call_and_return(routine);
  flood_from_entrances(routine);
  const bool trusts_nothing = routine.is_opaque && !routine.has_indirect_jump;
  for (size_t index = 0; index < routine.steps.size(); ++index) {
    Step& step = routine.steps[index];
    const bool is_inside = routine.contains(step.address);
    const Step* previous = routine.adjoins_previous(index) ? &routine.steps[index - 1] : nullptr;
    if (step.is_reached) {
      step.is_entrance |=
          trusts_nothing ||
          (previous != nullptr &&
           (previous->leaves_return_address() || (!previous->is_reached && !previous->is_padding)));
      continue;
    }
    // Unoptimised code has a lone nop as the body of an empty case.
    const bool may_be_case = is_inside && routine.has_indirect_jump && step.length == 1;
    step.is_padding = step.is_filler && !step.is_read && !step.is_branch_target && !may_be_case &&
                      !(is_inside && routine.is_opaque) && previous != nullptr &&
                      (previous->is_padding || (previous->is_reached && !previous->continues()));
    step.is_entrance = !step.is_padding;
  }
}

}  // namespace sprof
