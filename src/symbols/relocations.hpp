#pragma once

#include <functional>
#include <unordered_map>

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
  const ElfSymbol* symbol = nullptr;  // Of a Symbolic one.
};

void for_each_relocation(const ElfFile& elf, const std::function<void(const Relocation&)>& visit);

// By slot: the address that it will hold, or zero for a function that only the loader can find.
std::unordered_map<ElfAddress, ElfAddress> read_relocated_pointers(const ElfFile& elf);

}  // namespace sprof
