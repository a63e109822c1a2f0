#pragma once

#include <span>
#include <string>
#include <vector>

#include "symbols/binary.hpp"
#include "symbols/elf_symbols.hpp"

namespace sprof {

// Every function of a module: those with symbols, PLT stubs, and the rest of `frames`.
// Sorted by address, with the best name of each address first.
std::vector<FunctionSymbol> build_function_table(const ElfFile& elf, std::vector<ElfSymbol> symbols,
                                                 std::span<const ElfRange> frames,
                                                 std::string_view module_name);

const FunctionSymbol* find_function(std::span<const FunctionSymbol> table, ElfAddress address);

// The parts of the code sections that no function of `table` covers, sorted. Unless guessed sizes
// are trusted, a function with one starts a gap.
std::vector<ElfRange> find_gaps(const ElfFile& elf, std::span<const FunctionSymbol> table,
                                bool trusts_guesses);

// "module+0xADDRESS"
std::string name_by_address(std::string_view module_name, ElfAddress address);

}  // namespace sprof
