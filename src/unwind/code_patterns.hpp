#pragma once

#include "symbols/binary.hpp"

namespace sprof {

// What unwind data leaves unsaid about an address, read from the code and its names.

bool follows_call(Binary& binary, ElfAddress address);
bool follows_clone(Binary& binary, ElfAddress address);  // Within a few instructions.
bool starts_function(Binary& binary, ElfAddress address);
bool is_signal_trampoline(Binary& binary, ElfAddress address);
// At a signal trampoline, how many words lie on the stack above the interrupted registers.
std::optional<int32_t> words_above_signal_context(Binary& binary, ElfAddress address);

// In start-up code that has no caller and does not say so.
bool is_first_frame(Binary& binary, ElfAddress address, bool has_cfi);

}  // namespace sprof
