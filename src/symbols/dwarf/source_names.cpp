#include "symbols/dwarf/source_names.hpp"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "languages/fortran.hpp"
#include "languages/openmp.hpp"
#include "languages/rust.hpp"
#include "symbols/dwarf/entries.hpp"
#include "symbols/names.hpp"

namespace sprof {
namespace {

constexpr int kFortran18 = 0x2d;  // Older headers lack it.
constexpr std::array<int, 6> kFortranStandards = {DW_LANG_Fortran77, DW_LANG_Fortran90,
                                                  DW_LANG_Fortran95, DW_LANG_Fortran03,
                                                  DW_LANG_Fortran08, kFortran18};

// Fortran puts procedures in modules or in hosts, and gcc puts OpenMP regions in procedures.
std::string fortran_name(Dwarf_Die& function) {
  Dwarf_Die declaration = declaration_of(function);
  std::vector<Dwarf_Die> scopes = ancestors_of(declaration);
  scopes.push_back(declaration);
  std::string name;
  for (Dwarf_Die& scope : scopes) {
    const int tag = dwarf_tag(&scope);
    const std::string own = text_of(scope, DW_AT_name);
    if ((tag != DW_TAG_module && tag != DW_TAG_subprogram) || openmp::region_named(own)) continue;
    // What a submodule implements belongs to its parent, as only the symbol says.
    if (auto procedure = fortran::module_procedure(text_of(scope, DW_AT_linkage_name))) {
      name = std::move(*procedure);
    } else {
      name.append(name.empty() ? "" : "::").append(fortran::scope_name(own));
    }
  }
  const std::string own = text_of(declaration, DW_AT_name);
  const std::optional<openmp::Region> region = openmp::region_named(own);
  if (!region) return own.empty() ? "" : name;
  return name.empty() || dwarf_tag(&scopes[scopes.size() - 2]) == DW_TAG_module
             ? ""
             : region->name_under(name);
}

std::vector<std::string> type_parameters(Dwarf_Die& function) {
  Dwarf_Die declaration = declaration_of(function);
  std::vector<std::string> names;
  // A method may have them in its abstract instance alone.
  const Dwarf_Die origin = origin_of(function).value_or(function);
  for (Dwarf_Die entry : {declaration, origin, function}) {
    for_each_child(entry, [&](Dwarf_Die& child) {
      if (dwarf_tag(&child) != DW_TAG_template_type_parameter) return;
      names.push_back(text_of(child, DW_AT_name));
    });
    if (!names.empty()) break;
  }
  return names;
}

}  // namespace

bool is_fortran(Dwarf_Die& entry) {
  Dwarf_Die declaration = declaration_of(entry);
  return std::ranges::count(kFortranStandards, language_of(declaration)) != 0;
}

std::string source_name_of(Dwarf_Die& function) {
  const std::string symbol = text_of(function, DW_AT_linkage_name);
  if (!rust::is_legacy_symbol(symbol)) return is_fortran(function) ? fortran_name(function) : "";
  const std::string name = text_of(function, DW_AT_name);
  if (name.find_first_of("<{") == std::string::npos) return "";
  return rust::with_type_arguments(readable_name(symbol), name, type_parameters(function));
}

}  // namespace sprof
