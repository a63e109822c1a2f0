#include "symbols/dwarf/line_folding.hpp"

#include <dwarf.h>

#include <algorithm>
#include <cstring>

#include "symbols/dwarf/entries.hpp"
#include "symbols/names.hpp"

namespace sprof {
namespace {

// "f<int>" for "ns::f<int>(int)", which is all that gcc records of a function private to its unit.
std::string unqualified_name(std::string_view symbol) {
  std::string name = without_parameters(readable_name(symbol));
  int depth = 0;
  for (size_t at = name.size(); at-- > 0;) {
    if (name[at] == '>' || name[at] == '<') depth += name[at] == '>' ? 1 : -1;
    if (name[at] == ':' && depth == 0) return name.substr(at + 1);
  }
  return name;
}

bool is_optimised_by_gcc(Dwarf_Die& unit) {
  const std::string producer = text_of(unit, DW_AT_producer);
  const size_t level = producer.rfind(" -O");
  return producer.starts_with("GNU") && level != producer.npos &&
         !producer.substr(level).starts_with(" -O0") &&
         producer.find("-fno-ipa-icf") == producer.npos;
}

// The targets of whatever looks like a direct call or jump in a short function.
std::vector<ElfAddress> thunk_targets(Binary& binary, ElfRange thunk) {
  constexpr size_t kLongestThunk = 64;
  const std::span<const uint8_t> code = binary.bytes_at(thunk.start);
  const size_t size = thunk.size() <= kLongestThunk ? std::min(code.size(), thunk.size()) : 0;
  std::vector<ElfAddress> targets;
  for (size_t at = 0; at + 1 < size; ++at) {
    int32_t distance = 0;
    if (code[at] == 0xeb) {
      targets.push_back(thunk.start + at + 2 + static_cast<uint64_t>(int8_t(code[at + 1])));
    } else if ((code[at] == 0xe8 || code[at] == 0xe9) && at + 5 <= size) {
      std::memcpy(&distance, &code[at + 1], sizeof distance);
      targets.push_back(thunk.start + at + 5 + static_cast<uint64_t>(distance));
    }
  }
  return targets;
}

}  // namespace

void FoldFinder::add_unit_of(Dwarf_Die& function) {
  Dwarf_Attribute name;
  const bool has_name = dwarf_attr_integrate(&function, DW_AT_name, &name) != nullptr;
  for (Dwarf_CU* unit : {function.cu, has_name ? name.cu : function.cu}) {
    Dwarf_Die root;
    if (!units_.insert(unit).second || dwarf_cu_die(unit, &root, nullptr, nullptr, nullptr, nullptr,
                                                    nullptr, nullptr) == nullptr) {
      continue;
    }
    may_fold_away_ = unit == function.cu && is_optimised_by_gcc(root);
    add_children(root, false, 0);
  }
}

// Outside a function, a class only declares its members.
void FoldFinder::add_children(Dwarf_Die& parent, bool is_in_function, unsigned depth) {
  if (depth == kDeepestEntry) return;
  for_each_child(parent, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    const bool is_definition =
        tag == DW_TAG_subprogram && dwarf_hasattr(&child, DW_AT_declaration) == 0;
    if (is_definition) add_definition(child);
    if (is_definition || tag == DW_TAG_namespace || tag == DW_TAG_module ||
        (is_in_function && tag != DW_TAG_inlined_subroutine)) {
      add_children(child, is_in_function || is_definition, depth + 1);
    }
  });
}

void FoldFinder::add_definition(Dwarf_Die& entry) {
  Dwarf_Attribute attribute;
  const char* linked =
      dwarf_formstring(dwarf_attr_integrate(&entry, DW_AT_linkage_name, &attribute));
  const char* name = linked != nullptr ? linked : dwarf_diename(&entry);
  if (name == nullptr) return;
  Definition definition{name, 0, entry.cu};
  dwarf_decl_line(&entry, &definition.line);
  Definition& known = definitions_.try_emplace(name, definition).first->second;
  if (known.line != definition.line) known.line = 0;

  Dwarf_Addr base = 0;
  ElfRange range;
  for (ptrdiff_t at = 0;
       (at = dwarf_ranges(&entry, at, &base, &range.start.value, &range.end.value)) > 0;) {
    if (range.start.value > 1) entries_.emplace(range.start, definition);
  }
  const auto has = [&](unsigned wanted) { return dwarf_hasattr(&entry, wanted) != 0; };
  if (has(DW_AT_low_pc) || has(DW_AT_ranges) || has(DW_AT_inline)) return;
  const bool may_vanish = may_fold_away_ && !has(DW_AT_abstract_origin) &&
                          dwarf_hasattr_integrate(&entry, DW_AT_external) == 0 &&
                          dwarf_hasattr_integrate(&entry, DW_AT_artificial) == 0;
  codeless_.try_emplace(name, may_vanish ? std::optional(entry) : std::nullopt);
  has_codeless_private_cpp_ |= linked == nullptr;
}

bool FoldFinder::is_on_line_of(ElfAddress start, std::string_view name) const {
  const Definition& kept = entries_.lower_bound(start)->second;
  const auto other = definitions_.find(without_clone_suffix(name));
  if (other == definitions_.end() || other->second.line != kept.line) return false;
  return other->second.unit == kept.unit || readable_name(name).find('<') != std::string::npos;
}

// An alias that the source asks for has no definition. Nor is clang's, from a destructor that has
// nothing to do but call that of its base, a fold: the base's does run.
FoldedCode FoldFinder::fold_of_aliases(std::span<const FunctionSymbol> aliases) const {
  FoldedCode fold;
  std::set<std::string> seen;
  for (const FunctionSymbol& alias : aliases) {
    const std::string_view name = without_clone_suffix(alias.name);
    const std::string readable = readable_name(name);
    const bool is_defined =
        definitions_.contains(name) || (readable != name && readable.find("::~") == name.npos);
    if (!is_defined || alias.is_ifunc || !seen.insert(readable).second) continue;
    fold.names.emplace_back(name);
    fold.is_one_line &= is_on_line_of(alias.range.start, name);
  }
  return fold;
}

// gold drops the local symbols of what it folds, but gives their entries the address.
FoldedCode FoldFinder::fold_of_entries(ElfAddress start) const {
  FoldedCode fold;
  std::set<std::string> seen;
  const auto [first, last] = entries_.equal_range(start);
  for (auto each = first; each != last && std::next(first) != last; ++each) {
    if (!seen.insert(readable_name(each->second.name)).second) continue;
    fold.names.emplace_back(each->second.name);
    fold.is_one_line &= is_on_line_of(start, each->second.name);
  }
  return fold;
}

bool FoldFinder::claim_codeless(const FunctionSymbol& symbol) {
  auto found = codeless_.find(without_clone_suffix(symbol.name));
  if (found == codeless_.end() && has_codeless_private_cpp_ && symbol.name.starts_with("_Z")) {
    found = codeless_.find(unqualified_name(symbol.name));
  }
  if (found == codeless_.end()) return false;
  found->second.reset();
  return true;
}

std::map<ElfAddress, FoldedCode> FoldFinder::find(Binary& binary) {
  std::map<ElfAddress, FoldedCode> folds;
  std::vector<const FunctionSymbol*> thunks;
  for (std::span<const FunctionSymbol> rest = binary.functions(); !rest.empty();) {
    const ElfAddress start = rest[0].range.start;
    size_t count = 1;
    while (count < rest.size() && rest[count].range.start == start) ++count;
    const std::span<const FunctionSymbol> aliases = rest.first(count);
    rest = rest.subspan(count);
    const bool is_described = entries_.contains(start);
    for (const FunctionSymbol& alias : aliases) {
      if (claim_codeless(alias) && !is_described) thunks.push_back(&alias);
    }
    if (!is_described) continue;
    FoldedCode fold = count > 1 ? fold_of_aliases(aliases) : FoldedCode();
    if (fold.names.size() < 2) fold = fold_of_entries(start);
    if (fold.names.size() > 1) folds[start] = std::move(fold);
  }
  // A function whose address may be compared keeps one of its own, and jumps to its twin.
  for (const FunctionSymbol* thunk : thunks) {
    for (const ElfAddress target : thunk_targets(binary, thunk->range)) {
      const FunctionSymbol* twin = entries_.contains(target) ? binary.function_at(target) : nullptr;
      if (twin == nullptr) continue;
      FoldedCode& fold = folds[target];
      if (fold.names.empty()) fold.names.emplace_back(without_clone_suffix(twin->name));
      fold.names.emplace_back(without_clone_suffix(thunk->name));
      fold.is_one_line &= is_on_line_of(target, thunk->name);
      fold.thunks.push_back(thunk->range);
      break;
    }
  }
  return folds;
}

std::vector<Dwarf_Die> FoldFinder::vanished() const {
  std::vector<Dwarf_Die> entries;
  for (const auto& [name, entry] : codeless_) {
    if (entry) entries.push_back(*entry);
  }
  return entries;
}

}  // namespace sprof
