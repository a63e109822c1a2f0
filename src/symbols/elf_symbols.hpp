#pragma once

#include <string_view>
#include <vector>

#include "symbols/elf_file.hpp"

namespace sprof {

// One entry of a symbol table. It borrows its name from the file.
struct ElfSymbol {
  std::string_view name;  // Without a version.
  ElfAddress address;
  uint64_t size = 0;
  uint32_t source_file = 0;  // Equal for the local symbols of one source file; zero for globals.
  uint8_t type = STT_NOTYPE;
  bool is_defined = true;
  bool is_local = false;
  bool is_weak = false;
  bool is_size_guessed = false;
  bool is_old_version = false;  // Kept only for programs linked long ago.
};

// In the table's order. `table_name` is ".symtab" or ".dynsym".
std::vector<ElfSymbol> read_symbols(const ElfFile& elf, std::string_view table_name);

}  // namespace sprof
