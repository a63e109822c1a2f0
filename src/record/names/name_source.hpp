#pragma once

#include <map>
#include <vector>

#include "profile/stack_table.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// The addresses of one module that want names.
using Addresses = std::multimap<ElfAddress, LocationId>;

// What the source of names for a kind of frame gives: innermost first, and no entry for an address
// that it does not know.
using Names = std::map<ElfAddress, std::vector<SourceFrame>>;

}  // namespace sprof
