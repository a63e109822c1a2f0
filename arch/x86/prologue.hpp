#pragma once

#include <optional>
#include <span>

#include "arch/x86/abi.hpp"

namespace sprof {

// How far below its frame pointer a function's prologue leaves the stack pointer. Nothing if it
// sets no frame pointer, or moves the stack pointer by an amount that only shows at run time.
std::optional<uint64_t> frame_size_below_frame_pointer(Abi abi, std::span<const uint8_t> code);

}  // namespace sprof
