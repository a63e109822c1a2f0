#pragma once

#include "unwind/unwinder.hpp"

namespace sprof {

// libunwind over a snapshot. It knows x86-64 alone, so i386 stacks are walked by our own rules.
std::unique_ptr<Unwinder> create_libunwind_walker();

}  // namespace sprof
