#pragma once

#include <string_view>

#include "record/names/name_source.hpp"

namespace sprof {

// `text` is that of /proc/kallsyms, which lists loaded modules and BPF programs too. Where
// the kernel hides its addresses, there are no names.
Names name_kernel_code(std::string_view text, const Addresses& wanted);

}  // namespace sprof
