#pragma once

#include <optional>

#include "symbols/binary.hpp"

namespace sprof {

// Where the function around `address` begins. For code with neither a symbol nor unwind data, such
// as a stripped musl, that is inferred from the instructions: fit for naming and unwinding, but not
// for placing a probe.
std::optional<ElfAddress> function_start(Binary& binary, ElfAddress address);

}  // namespace sprof
