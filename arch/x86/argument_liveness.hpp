#pragma once

#include <functional>
#include <span>

#include "base/address.hpp"

namespace sprof {

// Gives the number of bytes that it could read.
using CodeSource = std::function<size_t(RuntimeAddress, std::span<uint8_t>)>;

// Whether the x86-64 code from `pc`, just after a system call, is sure never to read the register
// that held the call's argument `index` before it has written that register or returned.
bool call_argument_is_dead(const CodeSource& read_code, RuntimeAddress pc, unsigned index);

}  // namespace sprof
