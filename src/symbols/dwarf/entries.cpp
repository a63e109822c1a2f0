#include "symbols/dwarf/entries.hpp"

#include <dwarf.h>

namespace sprof {

std::string text_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
  return text != nullptr ? text : "";
}

std::optional<uint64_t> number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&entry, name, &attribute), &value) != 0) return {};
  return value;
}

std::optional<Dwarf_Die> origin_of(Dwarf_Die& entry) {
  Dwarf_Attribute link;
  if (dwarf_attr(&entry, DW_AT_abstract_origin, &link) == nullptr &&
      dwarf_attr(&entry, DW_AT_specification, &link) == nullptr) {
    return std::nullopt;
  }
  Dwarf_Die origin;
  if (dwarf_formref_die(&link, &origin) == nullptr) return std::nullopt;
  return origin;
}

Dwarf_Die declaration_of(Dwarf_Die entry) {
  for (int step = 0; step < 8; ++step) {
    const std::optional<Dwarf_Die> origin = origin_of(entry);
    if (!origin) break;
    entry = *origin;
  }
  return entry;
}

// Children follow their parent in the file, so the way down leads through the last child that
// begins before the target.
std::vector<Dwarf_Die> ancestors_of(Dwarf_Die& target) {
  std::vector<Dwarf_Die> ancestors;
  Dwarf_Die parent;
  if (dwarf_diecu(&target, &parent, nullptr, nullptr) == nullptr) return ancestors;
  for (Dwarf_Die child; ancestors.size() < kDeepestEntry && dwarf_child(&parent, &child) == 0;) {
    do {
      parent = child;
    } while (dwarf_siblingof(&child, &child) == 0 && child.addr <= target.addr);
    if (parent.addr >= target.addr) break;
    ancestors.push_back(parent);
  }
  return ancestors;
}

int language_of(Dwarf_Die& entry) {
  Dwarf_Die unit;
  return dwarf_diecu(&entry, &unit, nullptr, nullptr) != nullptr ? dwarf_srclang(&unit) : -1;
}

}  // namespace sprof
