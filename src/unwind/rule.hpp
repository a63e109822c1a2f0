#pragma once

#include <array>
#include <cstdint>

#include "symbols/dwarf/cfi_row.hpp"

namespace sprof {

// How to get from the frame at one address to its caller's.
struct Rule {
  enum class Kind : uint8_t {
    Offsets,        // cfa = register + offset; the return address is just below, `saved` near it.
    General,        // Whatever `row` says.
    Stub,           // In a PLT: the return address is among the top three words.
    SignalContext,  // A signal trampoline without unwind data: the registers are at sp + offset.
    FramePointer,   // Nothing is known: cfa = fp + 2 words, if that leads anywhere.
    Outermost,      // The first frame of a thread or coroutine.
  };
  static constexpr unsigned kMostSaved = 6;

  void add_saved(unsigned number, int64_t offset) {
    saved_numbers[saved_count] = static_cast<uint8_t>(number);
    saved_offsets[saved_count++] = static_cast<int32_t>(offset);
  }

  Kind kind = Kind::FramePointer;
  bool follows_call : 1 = false;
  bool is_return_site : 1 = false;  // A return may lead here: after a call, or a trampoline.
  bool interrupts : 1 = false;      // The next frame was interrupted, and did not call this one.
  bool is_inferred : 1 = false;     // From the instructions, so its result needs checking.
  bool follows_clone : 1 = false;   // A new thread is here, with no stack, if the result was 0.
  uint8_t cfa_register = 0;
  uint8_t saved_count = 0;
  int32_t cfa_offset = 0;
  std::array<int32_t, kMostSaved> saved_offsets{};
  std::array<uint8_t, kMostSaved> saved_numbers{};
  const CfiRow* row = nullptr;  // Owned by the RuleCache.
};

}  // namespace sprof
