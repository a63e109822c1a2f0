#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <set>
#include <unordered_map>

#include "symbols/binary.hpp"

namespace sprof {

// Machine code that serves several functions of the source.
struct FoldedCode {
  std::vector<std::string> names;  // As linked.
  bool is_one_line = true;         // All start on it, as the instances of a template do.
  std::vector<ElfRange> thunks;    // gcc's jumps into it, which inherit the line before them.
};

// Finds what gcc's -fipa-icf and a linker's --icf have merged. Neither says so: the sign is a
// function that the debug data defines, but whose symbol leads to another's code.
class FoldFinder {
 public:
  // Reads the unit that `function` is in, once; and after link-time optimisation, its original one.
  void add_unit_of(Dwarf_Die& function);

  std::map<ElfAddress, FoldedCode> find(Binary& binary);  // By the start of the code.

  // After find(): the entries that gcc left with neither code nor a symbol.
  std::vector<Dwarf_Die> vanished() const;

 private:
  struct Definition {
    std::string_view name;  // As linked, except for what C++ keeps private to a unit.
    int line = 0;           // Zero if definitions of this name disagree.
    const void* unit = nullptr;
  };

  void add_children(Dwarf_Die& parent, bool is_in_function, unsigned depth);
  void add_definition(Dwarf_Die& entry);
  FoldedCode fold_of_aliases(std::span<const FunctionSymbol> aliases) const;
  FoldedCode fold_of_entries(ElfAddress start) const;
  bool claim_codeless(const FunctionSymbol& symbol);
  bool is_on_line_of(ElfAddress start, std::string_view name) const;

  std::set<const void*> units_;
  bool may_fold_away_ = false;  // Of the unit being read: gcc optimised it, and its code is in it.
  std::unordered_map<std::string_view, Definition> definitions_;
  std::multimap<ElfAddress, Definition> entries_;
  std::unordered_map<std::string_view, std::optional<Dwarf_Die>> codeless_;  // Until claimed.
  bool has_codeless_private_cpp_ = false;
};

// Moves what is folded to the table's `folded_` lists, except where all functions of a fold start
// on one line: those lines are still right, and the function gets twins. `by_linker` holds the code
// of the folds that a linker made.
void separate_folded_code(LineTable& table, const std::map<ElfAddress, FoldedCode>& folds,
                          const std::map<ElfAddress, ElfRange>& by_linker, Binary& binary);

}  // namespace sprof
