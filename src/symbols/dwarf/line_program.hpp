#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/address.hpp"

namespace sprof {

// The source position of the code from `address` up to the next row.
struct LineRow {
  ElfAddress address;
  uint32_t line = 0;  // Zero: code that belongs to no line.
  uint32_t file : 31 = 0;
  uint32_t is_statement : 1 = 0;
};

// Contiguous code, in the compiler's order.
struct LineSequence {
  ElfRange range;
  std::vector<LineRow> rows;
  std::vector<uint32_t> discriminators;  // Of each row, if they were asked for.
};

// The line table of one compilation unit.
struct LineProgram {
  std::vector<std::string> files;  // By DWARF's numbers.
  std::vector<uint64_t> digests;   // Half of each file's MD5, which only clang gives; or empty.
  std::vector<LineSequence> sequences;
};

struct LineSections {
  std::string_view lines;
  std::string_view line_strings;
  std::string_view strings;
};

// libdw sorts all rows of a unit into one list, in which those of functions that the linker
// discarded, now at address zero, run over live code. This keeps sequences apart. A damaged
// program yields what came before the damage.
LineProgram read_line_program(const LineSections& sections, uint64_t offset,
                              std::string_view compilation_directory, bool with_discriminators);

}  // namespace sprof
