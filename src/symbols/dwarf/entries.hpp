#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <vector>

// Finding one's way among the entries of a compilation unit.
namespace sprof {

constexpr unsigned kDeepestEntry = 256;

template <typename Visitor>
void for_each_child(Dwarf_Die& parent, Visitor visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  do {
    visit(child);
  } while (dwarf_siblingof(&child, &child) == 0);
}

// An attribute of the entry, or of those that it completes.
std::string text_of(Dwarf_Die& entry, unsigned name);
std::optional<uint64_t> number_of(Dwarf_Die& entry, unsigned name);

// The entry that this one completes: its abstract origin, or its specification.
std::optional<Dwarf_Die> origin_of(Dwarf_Die& entry);

// The entry that lies inside the function's namespaces and classes.
Dwarf_Die declaration_of(Dwarf_Die entry);

std::vector<Dwarf_Die> ancestors_of(Dwarf_Die& target);  // Outermost first.
int language_of(Dwarf_Die& entry);                       // A DW_LANG value, or -1.

}  // namespace sprof
