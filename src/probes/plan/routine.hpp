#pragma once

#include <algorithm>
#include <vector>

#include "arch/x86/instruction.hpp"

namespace sprof {

// An instruction, and what is known of the ways to reach it.
struct Step : Instruction {
  explicit Step(const Instruction& instruction) : Instruction(instruction) {}

  // Control may arrive by a way that cannot be redirected: a call, a return, a jump table, the
  // unwinder, another function.
  bool is_entrance : 1 = false;
  bool is_branch_target : 1 = false;  // Of a direct jump in the same routine.
  bool is_split : 1 = false;          // Something jumps into its middle.
  bool may_be_data : 1 = false;       // It may be no code at all.
  bool is_read : 1 = false;           // As data, so its bytes must stay as they are.
  bool is_reached : 1 = false;        // By a known way. Otherwise it may be data.
  bool is_padding : 1 = false;        // Never runs, so its bytes are ours to use.

  // The plan.
  bool needs_probe : 1 = false;
  bool is_moved : 1 = false;
  bool is_patch_site : 1 = false;  // Moved, and control still arrives at its old address.

  uint32_t site = 0;  // For ProbeSites.

  bool is_barrier() const { return is_entrance || is_branch_target; }
};

// A function together with the parts that the compiler split off it.
struct Routine {
  const Step* step_at(ElfAddress address) const {
    const auto after = std::partition_point(
        steps.begin(), steps.end(), [&](const Step& step) { return step.address <= address; });
    return after != steps.begin() && address < std::prev(after)->end() ? &*std::prev(after)
                                                                       : nullptr;
  }
  Step* step_at(ElfAddress address) {
    return const_cast<Step*>(static_cast<const Routine*>(this)->step_at(address));
  }
  Step* step_starting(ElfAddress address) {
    Step* step = step_at(address);
    return step != nullptr && step->address == address ? step : nullptr;
  }
  bool contains(ElfAddress address) const {
    return std::any_of(parts.begin(), parts.end(), [&](ElfRange r) { return r.contains(address); });
  }
  bool adjoins_previous(size_t index) const {
    return index > 0 && index < steps.size() && steps[index - 1].end() == steps[index].address;
  }

  std::vector<ElfRange> parts;  // The function proper comes first.
  std::vector<Step> steps;      // Sorted, with the padding after each part.
  bool has_indirect_jump = false;
  bool is_undecodable = false;  // Some of its instructions may be missing from `steps`.
  bool is_opaque = false;       // It computes addresses in itself, so any step may be an entrance.
};

}  // namespace sprof
