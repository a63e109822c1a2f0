#pragma once

#include "unwind/rule_cache.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {

constexpr size_t kMostFrames = 1 << 17;

// UnwindMethod::Cfi, FramePointer or None.
Walk walk_stack(UnwindMethod method, RuleCache& rules, const Snapshot& snapshot,
                const CodeMap& code, std::vector<Frame>& frames);

// The frame at `pc` in `mapping`, which may be null.
inline Frame frame_at(const CodeMapping* mapping, RuntimeAddress pc, bool follows_call) {
  if (mapping == nullptr || mapping->module == kNoModule) {
    return {kNoModule, ElfAddress(pc.value), follows_call};
  }
  return {mapping->module, mapping->bias.to_elf(pc), follows_call};
}

}  // namespace sprof
