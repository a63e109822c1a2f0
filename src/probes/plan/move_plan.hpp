#pragma once

#include <optional>
#include <vector>

#include "probes/plan/code_analysis.hpp"

// An instruction with a probe moves into the stubs, often with others, to free bytes. Wherever
// control can still arrive at a moved instruction, a patch site takes it to the copy.
namespace sprof {

enum class MoveStyle {
  Windows,  // A few instructions around each probe, or everything where that leaves too few bytes.
  Whole,    // Everything but calls, which is quicker when probes are dense.
  Breakpoints,  // Only the probed instructions, behind int3s.
};

struct PatchSite {
  enum class Kind : uint8_t { Jump, ShortJump, Breakpoint };

  ElfAddress address;
  Kind kind = Kind::Jump;
  ElfAddress trampoline;  // Where a short jump finds the long one.
};

// Sets is_moved on the steps that need a probe, and on enough others.
void choose_moves(CodeAnalysis& analysis, Routine& routine, MoveStyle style);

// Sorted. It may move more, in any routine but the `breakpoints_only`, to free bytes for
// trampolines.
std::vector<PatchSite> place_patch_sites(CodeAnalysis& analysis,
                                         const std::vector<const Routine*>& breakpoints_only);

// Whether a copy of this step can be written at all.
bool can_be_copied(const CodeAnalysis& analysis, const Step& step);

}  // namespace sprof
