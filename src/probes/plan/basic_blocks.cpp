#include "probes/plan/basic_blocks.hpp"

namespace sprof {

Result<std::vector<BasicBlock>> basic_blocks_of(const Routine& routine) {
  if (routine.is_undecodable) return Failure("code cannot be told from data");
  if (routine.is_opaque) return Failure("a computed jump could land on any instruction");
  std::vector<BasicBlock> blocks;
  const std::vector<Step>& steps = routine.steps;
  for (size_t index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    if (!routine.contains(step.address)) continue;
    if (!step.is_reached) {
      if (step.is_filler || !routine.has_indirect_jump) continue;
      return Failure("a computed jump may lead to code that no table lists");
    }
    const bool continues_block = !step.is_barrier() && routine.adjoins_previous(index) &&
                                 !blocks.empty() && &blocks.back().back() == &steps[index - 1] &&
                                 steps[index - 1].flow == Flow::Next;
    if (continues_block) {
      blocks.back() = {blocks.back().data(), blocks.back().size() + 1};
    } else {
      blocks.emplace_back(&step, 1);
    }
  }
  return blocks;
}

}  // namespace sprof
