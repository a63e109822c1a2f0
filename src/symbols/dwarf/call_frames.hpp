#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <vector>

#include "symbols/dwarf/cfi_row.hpp"
#include "symbols/elf_file.hpp"

namespace sprof {

struct CfiCloser {
  void operator()(Dwarf_CFI* table) const { dwarf_cfi_end(table); }
};

// The row of .eh_frame or .debug_frame that covers `address`. `table` may be null.
std::optional<CfiRow> read_cfi_row(Dwarf_CFI* table, ElfAddress address);

// The extent of every function that .eh_frame describes, sorted.
std::vector<ElfRange> read_frame_ranges(const ElfFile& elf);

// Every address at which an exception enters the code, sorted.
std::vector<ElfAddress> read_landing_pads(const ElfFile& elf);

}  // namespace sprof
