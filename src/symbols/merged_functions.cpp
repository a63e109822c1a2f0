#include "symbols/merged_functions.hpp"

#include <algorithm>
#include <set>

#include "base/bytes.hpp"
#include "languages/rust.hpp"
#include "symbols/function_table.hpp"
#include "symbols/names.hpp"

namespace sprof {
namespace {

constexpr size_t kMostMergedNames = 3;

bool is_mangled(std::string_view symbol) {
  return symbol.starts_with("_Z") || rust::is_symbol(symbol);
}

// Libraries make their second names weak, or begin them with an underscore.
bool looks_like_own_function(const FunctionSymbol& symbol) {
  return !symbol.may_be_alias && !symbol.name.starts_with('_');
}

// gcc gives no linkage name to what is private to a unit.
bool is_named_by(const std::string& definition, const std::string& readable) {
  const std::string defined = readable_name(definition);
  if (defined == readable) return true;
  const std::string bare = without_parameters(readable);
  const std::string stem = defined.substr(0, defined.find('<'));
  const std::string_view last = std::string_view(bare).substr(0, bare.find('<'));
  return !is_mangled(definition) && bare != readable &&
         (last == stem || bare.find("::" + stem) != std::string::npos);
}

// gold drops the local symbols of what it merges, but points their debug data at the kept copy.
void add_names_in_debug_data(const FunctionSymbol& function, DebugInfo& info,
                             std::vector<std::string>& names) {
  const ElfAddress start = function.range.start;
  std::vector<DebugUnit*> units{info.unit_at(start)};
  // Every unit that uses an inline function claims it, and there may be hundreds.
  if (!function.may_be_alias) std::ranges::copy(info.units_from(start), std::back_inserter(units));
  std::set<std::string> missing;
  std::set<std::string> all;
  for (DebugUnit* unit : units) {
    if (unit == nullptr || unit->is_assembly()) continue;
    for (const std::string& definition : unit->definitions_at(start)) {
      all.insert(readable_name(definition));
      const auto is_it = [&](const std::string& name) { return is_named_by(definition, name); };
      if (std::ranges::none_of(names, is_it)) missing.insert(readable_name(definition));
    }
  }
  if (all.size() > 1) names.insert(names.end(), missing.begin(), missing.end());
}

}  // namespace

// gold signs a note instead of .comment. GNU ld signs neither, and never merges.
MergedFunctions::MergedFunctions(const ElfFile& elf, std::span<const FunctionSymbol> table)
    : elf_(elf),
      table_(table),
      is_from_gold_(elf.section(".note.gnu.gold-version") != nullptr),
      is_from_mold_2_(elf.comment_has("mold ") && !elf.comment_has("mold 1.")),
      linker_can_merge_(is_from_gold_ || elf.comment_has("LLD") || elf.comment_has("mold ")) {}

std::span<const FunctionSymbol> MergedFunctions::symbols_at(ElfAddress start) const {
  const auto first_from = [&](ElfAddress address) {
    return std::partition_point(table_.begin(), table_.end(),
                                [&](const FunctionSymbol& f) { return f.range.start < address; });
  };
  return {first_from(start), first_from(start + 1)};
}

void MergedFunctions::settle_source_name(const FunctionSymbol& function, SourceFrame& frame) const {
  if (frame.source_name.empty()) return;
  const bool is_rust = rust::is_symbol(frame.system_name);
  if (frame.is_merged || is_rust != rust::is_symbol(function.name) ||
      frame.source_name == function.name) {
    return frame.source_name.clear();
  }
  // The instances of a generic differ only in the hash of their symbols.
  const size_t copies = is_rust ? symbols_at(function.range.start).size() : 1;
  if (copies > 1) frame.source_name += fmt::format(" | [{} more]", copies - 1);
}

std::vector<std::string> MergedFunctions::names_in_symbols(ElfAddress start,
                                                           DebugInfo* info) const {
  const std::span<const FunctionSymbol> symbols = symbols_at(start);
  if (symbols.size() < 2 || std::ranges::any_of(symbols, &FunctionSymbol::is_ifunc)) return {};
  DebugUnit* unit = info != nullptr ? info->unit_at(start) : nullptr;
  if (unit != nullptr && unit->is_assembly()) return {};
  // The compiler gives two functions one address only if one of them is private.
  const bool may_be_merged =
      std::ranges::count_if(symbols, looks_like_own_function) > 1 &&
      (linker_can_merge_ || std::ranges::any_of(symbols, [](const FunctionSymbol& symbol) {
         return symbol.is_local && looks_like_own_function(symbol);
       }));
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const FunctionSymbol& symbol : symbols) {
    const std::string source_name(without_clone_suffix(symbol.name));
    const bool is_own = is_mangled(symbol.name) ||
                        (unit != nullptr && !symbol.may_be_alias && unit->defines(source_name)) ||
                        (may_be_merged && looks_like_own_function(symbol) &&
                         (unit == nullptr || info->may_define(source_name)));
    if (!is_own) continue;
    std::string name = readable_name(symbol.name);
    if (seen.insert(name).second) names.push_back(std::move(name));
  }
  return names;
}

const FunctionSymbol* MergedFunctions::jump_target(const FunctionSymbol& function) const {
  constexpr size_t kMarkerSize = 4;  // Of endbr64 and endbr32.
  constexpr size_t kLongest = kMarkerSize + 5;
  if (function.range.size() > kLongest || function.is_plt_stub || function.is_unnamed) {
    return nullptr;
  }
  std::string_view code = elf_.bytes_at(function.range.start).substr(0, function.range.size());
  if (code.size() > kMarkerSize && code.starts_with("\xf3\x0f\x1e"))
    code.remove_prefix(kMarkerSize);
  int64_t distance = 0;
  if (code.size() == 5 && code[0] == '\xe9') {
    distance = ByteReader(code.substr(1)).read<int32_t>();
  } else if (code.size() == 2 && code[0] == '\xeb') {
    distance = int64_t{ByteReader(code.substr(1)).read<int8_t>()};
  } else {
    return nullptr;
  }
  const ElfAddress address = function.range.end + static_cast<uint64_t>(distance);
  const FunctionSymbol* target = find_function(table_, address);
  const bool is_function = target != nullptr && target->range.start == address &&
                           !target->is_plt_stub && !target->is_unnamed;
  return is_function && address != function.range.start ? target : nullptr;
}

bool MergedFunctions::is_stand_in(const FunctionSymbol& jump, const FunctionSymbol& target,
                                  DebugInfo* info) {
  DebugUnit* unit = info != nullptr ? info->unit_at(target.range.start) : nullptr;
  if (unit == nullptr || unit->is_assembly()) return false;
  DebugUnit* own_unit = info->unit_at(jump.range.start);
  if (own_unit != nullptr && !own_unit->scopes_at(jump.range.start).empty()) return false;
  const std::string name = readable_name(jump.name);
  return std::ranges::any_of(
      unit->definitions_at(ElfAddress()),
      [&](const std::string& definition) { return is_named_by(definition, name); });
}

void MergedFunctions::add_stand_ins(const FunctionSymbol& function, DebugInfo& info,
                                    std::vector<std::string>& names) {
  if (!jumps_) {
    jumps_.emplace();
    for (const FunctionSymbol& symbol : table_) {
      if (const auto* target = jump_target(symbol)) jumps_->emplace(target->range.start, &symbol);
    }
  }
  for (auto [jump, end] = jumps_->equal_range(function.range.start); jump != end; ++jump) {
    if (!is_stand_in(*jump->second, function, &info)) continue;
    std::string name = readable_name(jump->second->name);
    if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
  }
}

// mold 2 leaves of a merged function neither a symbol nor an address, only its size. An unused
// function that was dropped looks the same, but seldom has the very size of another.
void MergedFunctions::add_discarded(const FunctionSymbol& function, DebugInfo& info,
                                    std::vector<std::string>& names) {
  DebugUnit* unit = info.unit_at(function.range.start);
  if (unit == nullptr) return;
  if (symbol_names_.empty()) {
    for (const FunctionSymbol& symbol : table_) symbol_names_.insert(symbol.name);
  }
  for (const std::string& definition : unit->discarded_of_size(function.range.size())) {
    const auto is_it = [&](const std::string& name) { return is_named_by(definition, name); };
    if (!symbol_names_.contains(definition) && std::ranges::none_of(names, is_it)) {
      names.push_back(readable_name(definition));
    }
  }
}

std::vector<std::string> MergedFunctions::discarded_twins(const FunctionSymbol& function,
                                                          DebugInfo* info) {
  std::vector<std::string> names;
  if (is_from_mold_2_ && info != nullptr) add_discarded(function, *info, names);
  return names;
}

const std::string& MergedFunctions::name_of(const FunctionSymbol& function, DebugInfo* info) {
  const auto [entry, is_new] = names_.try_emplace({&function, info});
  std::string& joined = entry->second;
  if (!is_new) return joined;
  const std::string own_name = readable_name(function.name);
  std::vector<std::string> names = names_in_symbols(function.range.start, info);
  if (names.size() < 2) names = {own_name};
  std::stable_partition(names.begin(), names.end(),
                        [&](const std::string& name) { return name == own_name; });
  if (info != nullptr) {
    if (is_from_gold_) add_names_in_debug_data(function, *info, names);
    if (is_from_mold_2_) add_discarded(function, *info, names);
    add_stand_ins(function, *info, names);
  }
  if (names.size() < 2) return joined;
  const size_t shown = names.size() > kMostMergedNames + 1 ? kMostMergedNames : names.size();
  for (const std::string& name : std::span(names).first(shown)) {
    joined.append(joined.empty() ? "" : " | ").append(name);
  }
  if (shown < names.size()) joined += fmt::format(" | [{} more]", names.size() - shown);
  return joined;
}

}  // namespace sprof
