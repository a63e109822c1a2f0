#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "symbols/binary.hpp"
#include "symbols/dwarf/debug_info.hpp"

namespace sprof {

// Compilers and linkers keep one copy of functions whose code is identical. This tells those from
// one function with several names, such as malloc and __libc_malloc. Debug data settles it;
// without any (a null `info`), the symbols do as far as they can.
class MergedFunctions {
 public:
  // Both must outlive this. `table` is sorted by address.
  MergedFunctions(const ElfFile& elf, std::span<const FunctionSymbol> table);

  // "f | g" if the code of `function`, which is in the table, is that of several; else empty.
  const std::string& name_of(const FunctionSymbol& function, DebugInfo* info);

  // The debug data describes only the copy that was kept, whose source name must not pass for all.
  void settle_source_name(const FunctionSymbol& function, SourceFrame& frame) const;

  // The twins of `function` that left no trace except their size, as with mold 2.
  std::vector<std::string> discarded_twins(const FunctionSymbol& function, DebugInfo* info);

  // Where a function leads that is nothing but a jump; null for any other.
  const FunctionSymbol* jump_target(const FunctionSymbol& function) const;

  // gcc leaves such a jump so that two merged functions keep different addresses, and sends the
  // callers straight to the target. Unlike a real tail call, it has no code in the debug data.
  static bool is_stand_in(const FunctionSymbol& jump, const FunctionSymbol& target,
                          DebugInfo* info);

 private:
  std::span<const FunctionSymbol> symbols_at(ElfAddress start) const;
  std::vector<std::string> names_in_symbols(ElfAddress start, DebugInfo* info) const;
  void add_discarded(const FunctionSymbol& function, DebugInfo& info,
                     std::vector<std::string>& names);
  void add_stand_ins(const FunctionSymbol& function, DebugInfo& info,
                     std::vector<std::string>& names);

  const ElfFile& elf_;
  std::span<const FunctionSymbol> table_;
  bool is_from_gold_;
  bool is_from_mold_2_;
  bool linker_can_merge_;
  std::unordered_set<std::string_view> symbol_names_;                      // Filled on first use.
  std::optional<std::multimap<ElfAddress, const FunctionSymbol*>> jumps_;  // By target.
  std::map<std::pair<const FunctionSymbol*, const DebugInfo*>, std::string> names_;
};

}  // namespace sprof
