#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "arch/x86/abi.hpp"

namespace sprof {

// In the order of stub_templates.S, which says what each does.
enum class Piece : uint8_t {
  Save,
  KeepFlags,
  Restore,
  SaveFlagsOnly,
  RestoreFlagsOnly,
  LoadReturnAddress,
  LoadCallerSp,
  LoadJumpBufferSp,
  LoadOwner,
  RecallOwner,
  CountArc,
  LoadThreadPointer,
  KeepThreadPointer,
  RecallThreadPointer,
  LogEvent,
  Notify,
  NotifyOfSigtrapAction,
  NotifyOfFork,
  NotifyOfRestriction,
  NotifyOfDiscard,
  FirstAllocatorCall,  // Then one for each other AllocatorCall.
};

struct StubTemplate {
  struct Hole {
    uint32_t offset;
    uint32_t placeholder;
  };
  struct StackMove {
    uint32_t offset;  // Just after the instruction.
    int pushed;
  };

  static const StubTemplate& of(Abi abi, Piece piece);

  std::span<const uint8_t> bytes;
  std::vector<Hole> holes;
  std::vector<StackMove> stack_moves;
  uint32_t after_trap = 0;  // Zero when it has no int3.
};

}  // namespace sprof
