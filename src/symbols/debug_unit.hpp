#pragma once

#include <elfutils/libdw.h>

#include <deque>
#include <optional>
#include <unordered_map>

#include "symbols/binary.hpp"
#include "symbols/elf_file.hpp"
#include "symbols/line_program.hpp"
#include "symbols/range_index.hpp"

namespace sprof {

// The address ranges of an entry, without those of code that the linker discarded.
std::vector<ElfRange> live_ranges(Dwarf_Die& entry, const ElfFile& code);

// The lines, functions and inlined calls of one compilation unit.
class DebugUnit {
 public:
  // A function, or a call inlined into one.
  struct Scope {
    Dwarf_Die entry;
    std::optional<RangeIndex<Scope*>> inlined_calls;  // Read on first use.
    std::optional<SourceFrame> names;                 // Likewise.
  };

  // `code` is the binary itself, whose sections tell which addresses are real.
  DebugUnit(Dwarf_Die root, const LineSections& sections, const ElfFile& code);

  const LineProgram& lines() const { return lines_; }

  // Innermost first, and never empty. Names are empty where the unit has none.
  std::vector<SourceFrame> describe(ElfAddress address);

  // The function at `address`, then each call inlined there, outermost first.
  std::vector<Scope*> scopes_at(ElfAddress address);

  // With the position of the function's declaration.
  const SourceFrame& names_of(Scope& scope);
  ElfAddress entry_of(Scope& scope) const;

  std::string file_numbered(uint64_t number) const;
  std::string compiler();

 private:
  enum class Search { Namespaces, Everywhere };

  void index_functions(Dwarf_Die& parent, Search search, unsigned depth);
  void index_inlined_calls(Dwarf_Die& parent, RangeIndex<Scope*>& index, unsigned depth);
  void add_scope(Dwarf_Die& entry, RangeIndex<Scope*>& index);
  Scope* function_at(ElfAddress address);
  std::string qualified_name(Dwarf_Die entry);
  std::string declaring_file(Dwarf_Die& entry) const;

  Dwarf_Die root_;
  const ElfFile& code_;
  LineProgram lines_;
  RangeIndex<const LineSequence*> sequences_;
  std::deque<Scope> scopes_;
  RangeIndex<Scope*> functions_;
  std::optional<Search> searched_;
  std::unordered_map<const void*, std::string> qualifiers_;  // By declaration.
};

}  // namespace sprof
