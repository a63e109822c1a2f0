#pragma once

#include <memory>
#include <vector>

#include "arch/x86/snapshot.hpp"
#include "unwind/code_map.hpp"

namespace sprof {

struct Frame {
  ModuleId module = kNoModule;
  ElfAddress address;         // With kNoModule, the run-time address.
  bool follows_call = false;  // False for leaves and signal-interrupted frames.
  RuntimeAddress sp;          // Where its part of the stack starts. No part of its identity.

  // A noreturn call may end its function: look inside the call.
  ElfAddress lookup_address() const { return follows_call ? address - 1 : address; }
  bool operator==(const Frame& other) const {
    return module == other.module && address == other.address && follows_call == other.follows_call;
  }
};

enum class WalkEnd {
  Complete,         // Reached the first frame of the thread or coroutine.
  StackMissing,     // Needed memory that the snapshot does not hold.
  RegisterMissing,  // Needed a register that the snapshot does not hold.
  UnknownCode,      // Met an address outside the code map.
  NoRule,           // No unwind data, and no usable frame pointer.
  TooDeep,
  NotAttempted,  // UnwindMethod::None.
};

struct Walk {
  WalkEnd end = WalkEnd::Complete;
  RuntimeAddress stack_top;  // Just past the highest stack byte that the walk read.
};

enum class UnwindMethod { Cfi, FramePointer, Libunwind, None };

class Unwinder {
 public:
  static std::unique_ptr<Unwinder> create(UnwindMethod method);
  virtual ~Unwinder() = default;

  // Replaces `frames` with the stack, leaf first. There is always a leaf.
  virtual Walk walk(const Snapshot& snapshot, const CodeMap& code, std::vector<Frame>& frames) = 0;
};

}  // namespace sprof
