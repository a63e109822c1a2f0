#pragma once

#include <set>

#include "base/result.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// What an ifunc's resolver can pick, read from its code. Only one of them will be called, and this
// way the target need run nothing for us, nor have been relocated yet.
Result<std::set<ElfAddress>> find_implementations(Binary& binary, const FunctionSymbol& ifunc);

}  // namespace sprof
