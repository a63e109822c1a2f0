#pragma once

#include <elfutils/libdw.h>

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "symbols/binary.hpp"
#include "symbols/dwarf/dwarf_package.hpp"
#include "symbols/dwarf/line_program.hpp"
#include "symbols/elf_file.hpp"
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
    std::unique_ptr<RangeIndex<Scope*>> inlined_calls;  // Read on first use.
    std::unique_ptr<SourceFrame> names;  // Likewise, and few scopes are ever asked for theirs.
    std::unique_ptr<std::string> source_name;
  };

  // `code` is the binary itself, whose sections tell which addresses are real. `packaged` has the
  // entries if `root` is a skeleton, or else is null.
  DebugUnit(Dwarf_Die root, const LineSections& sections, const ElfFile& code,
            std::unique_ptr<PackagedUnit> packaged);

  bool lacks_entries() const { return lacks_entries_; }  // Its .dwo file is missing.
  bool is_assembly();

  // The functions that the source defines, unless merely to be inlined; as linked, where the unit
  // says. Those at address zero have no code of their own.
  std::vector<std::string> definitions_at(ElfAddress entry);
  std::vector<std::string> discarded_of_size(uint64_t size);  // By the linker.
  const std::set<std::string>& defined_names();
  bool defines(const std::string& name) { return defined_names().contains(name); }

  const LineProgram& lines() const { return lines_; }

  // Innermost first, and never empty. Names are empty where the unit has none.
  std::vector<SourceFrame> describe(ElfAddress address);

  std::vector<CompilerPosition> compiler_positions_at(ElfAddress address);

  // The function at `address`, then each call inlined there, outermost first.
  std::vector<Scope*> scopes_at(ElfAddress address);

  // With the position of the function's declaration.
  const SourceFrame& names_of(Scope& scope);
  ElfAddress entry_of(Scope& scope) const;

  std::string file_numbered(uint64_t number) const;
  std::string compiler();

 private:
  enum class Search { Namespaces, Everywhere };

  LineProgram read_lines(bool with_discriminators);
  void index_functions(Dwarf_Die& parent, Search search, unsigned depth);
  void index_inlined_calls(Dwarf_Die& parent, RangeIndex<Scope*>& index, unsigned depth);
  void add_scope(Dwarf_Die& entry, RangeIndex<Scope*>& index);
  std::vector<ElfRange> ranges_of(Dwarf_Die& entry) const;
  void read_definitions(Dwarf_Die& parent, unsigned depth);
  Scope* function_at(ElfAddress address);
  static void add_source_name(Scope& scope, SourceFrame& frame);
  std::string qualified_name(Dwarf_Die entry);
  std::string declaring_file(Dwarf_Die& entry) const;

  Dwarf_Die root_;
  Dwarf_Die skeleton_;  // The same, unless the unit is split.
  const LineSections& sections_;
  const ElfFile& code_;
  std::unique_ptr<PackagedUnit> packaged_;
  bool lacks_entries_ = false;
  LineProgram lines_;
  RangeIndex<const LineSequence*> sequences_;
  std::deque<Scope> scopes_;
  RangeIndex<Scope*> functions_;
  std::optional<Search> searched_;
  std::unordered_map<const void*, std::string> qualifiers_;  // By declaration.
  std::optional<std::set<std::string>> defined_names_;
  std::multimap<ElfAddress, std::string> definitions_;  // Read with the names.
  std::multimap<uint64_t, std::string> discarded_;      // Likewise, by size.
};

}  // namespace sprof
