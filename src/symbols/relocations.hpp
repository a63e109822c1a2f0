#pragma once

#include <unordered_map>
#include <vector>

#include "symbols/elf_symbols.hpp"

namespace sprof {

// A word in which the loader stores an address.
struct Relocation {
  enum class Kind : uint8_t {
    Relative,  // `addend` is the address.
    Indirect,  // `addend` is the resolver that gives it.
    Symbolic,
  };

  ElfAddress slot;
  Kind kind;
  ElfAddress addend;
  ElfSymbol symbol;
};

std::vector<Relocation> read_relocations(const ElfFile& elf);

// By slot: the address that it will hold, or zero for a function that only the loader can find.
std::unordered_map<ElfAddress, ElfAddress> read_relocated_pointers(const ElfFile& elf);

}  // namespace sprof
