#pragma once

#include <cstdint>
#include <span>

#include "arch/x86/abi.hpp"
#include "arch/x86/stub_offsets.h"

namespace sprof {

// The code of trap_handler.S, for the start of a page.
std::span<const uint8_t> trap_handler_code(Abi abi);

}  // namespace sprof
