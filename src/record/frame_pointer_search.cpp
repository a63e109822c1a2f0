#include "record/frame_pointer_search.hpp"

#include <algorithm>

#include "arch/x86/prologue.hpp"

namespace sprof {

Walk search_frame_pointer(Unwinder& unwinder, const Snapshot& snapshot, const CodeMap& code,
                          const Walk& stuck, std::vector<Frame>& frames) {
  constexpr unsigned kMostPushedArguments = 8;
  const Abi abi = snapshot.registers.abi;
  const Frame last = frames.back();
  const auto mapping = std::find_if(code.mappings().begin(), code.mappings().end(),
                                    [&](const CodeMapping& candidate) {
                                      return candidate.module == last.module && candidate.binary;
                                    });
  if (mapping == code.mappings().end() || snapshot.registers.has(DwarfRegisters::fp_number(abi))) {
    return stuck;
  }
  const FunctionSymbol* function = mapping->binary->function_at(last.lookup_address());
  if (function == nullptr) return stuck;
  const auto size =
      frame_size_below_frame_pointer(abi, mapping->binary->bytes_at(function->range.start));
  if (!size) return stuck;

  // The stuck walk last read the return address into that function, just below its stack pointer.
  const RuntimeAddress sp = frames.size() == 1 ? snapshot.registers.sp() : stuck.stack_top;
  Snapshot guess = snapshot;
  std::vector<Frame> found;
  for (unsigned pushed = 0; pushed <= kMostPushedArguments; ++pushed) {
    guess.registers.set(DwarfRegisters::fp_number(abi), sp.value + *size + pushed * word_size(abi));
    const Walk walk = unwinder.walk(guess, code, found);
    if (walk.end != WalkEnd::Complete || found.size() <= frames.size()) continue;
    frames = std::move(found);
    return walk;
  }
  return stuck;
}

}  // namespace sprof
