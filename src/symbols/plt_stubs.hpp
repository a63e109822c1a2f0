#pragma once

#include <functional>
#include <vector>

#include "symbols/binary.hpp"
#include "symbols/elf_file.hpp"

namespace sprof {

// One function, "NAME@plt", for each stub; what belongs to no stub is named after its section.
// `name_of_resolver` names the indirect function that is resolved at an address, or gives "".
std::vector<FunctionSymbol> read_plt_stubs(
    const ElfFile& elf, const std::function<std::string_view(ElfAddress)>& name_of_resolver);

}  // namespace sprof
