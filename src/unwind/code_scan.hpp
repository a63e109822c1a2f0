#pragma once

#include <optional>

#include "symbols/binary.hpp"

namespace sprof {

// For code without unwind data: follows the instructions from `address` to a return, keeping
// track of the stack pointer and of what is restored on the way. `inside` is in the same function,
// even if `address` follows its last instruction.
std::optional<CfiRow> infer_row(Binary& binary, ElfAddress address, ElfAddress inside);

}  // namespace sprof
