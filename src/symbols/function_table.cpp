#include "symbols/function_table.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "base/bytes.hpp"
#include "symbols/names.hpp"
#include "symbols/plt_stubs.hpp"
#include "symbols/range_index.hpp"

namespace sprof {
namespace {

// Lower is better: malloc, not __libc_malloc or cfree. The vdso's plain names repeat libc's.
auto alias_rank(const ElfSymbol& symbol) {
  const std::string_view name = symbol.name;
  return std::tuple(!name.starts_with("__vdso_"), symbol.size == 0, symbol.is_local,
                    symbol.is_old_version, name.find_first_not_of('_'), symbol.is_weak, name.size(),
                    name);
}

void keep_code_symbols(const ElfFile& elf, std::vector<ElfSymbol>& symbols) {
  std::erase_if(symbols, [&](const ElfSymbol& symbol) {
    const bool may_be_code =
        symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC || symbol.type == STT_NOTYPE;
    if (!may_be_code || !symbol.is_defined || symbol.name.empty()) return true;
    const ElfSection* section = elf.code_section_at(symbol.address);
    return section == nullptr || section->is_plt() || symbol.name.starts_with(".L");
  });
  std::sort(symbols.begin(), symbols.end(), [](const ElfSymbol& left, const ElfSymbol& right) {
    if (left.address != right.address) return left.address < right.address;
    return alias_rank(left) < alias_rank(right);
  });
}

// Assembly often gives no sizes. Such a symbol ends with its unwind data, or where the next thing
// begins.
ElfAddress guess_end(const ElfFile& elf, std::span<const ElfSymbol> from_here,
                     std::span<const ElfRange> frames) {
  const ElfAddress start = from_here.front().address;
  ElfAddress end = elf.code_section_at(start)->range().end;
  const auto next = std::partition_point(from_here.begin(), from_here.end(),
                                         [&](const ElfSymbol& s) { return s.address == start; });
  if (next != from_here.end()) end = std::min(end, next->address);
  const auto frame = std::partition_point(frames.begin(), frames.end(),
                                          [&](ElfRange range) { return range.end <= start; });
  if (frame == frames.end()) return end;
  return std::min(end, frame->contains(start) ? frame->end : frame->start);
}

// Drops labels inside functions, and names that two tables both hold.
void size_and_thin(const ElfFile& elf, std::vector<ElfSymbol>& symbols,
                   std::span<const ElfRange> frames) {
  std::vector<ElfSymbol> kept;
  ElfAddress covered_until;
  size_t first_alias = 0;
  for (size_t index = 0; index < symbols.size(); ++index) {
    ElfSymbol symbol = symbols[index];
    if (!kept.empty() && kept.back().address == symbol.address) {
      const size_t recent = kept.size() - std::min<size_t>(kept.size() - first_alias, 16);
      const auto is_same = [&](const ElfSymbol& alias) { return alias.name == symbol.name; };
      if (std::any_of(kept.begin() + std::ptrdiff_t(recent), kept.end(), is_same)) continue;
      symbol.is_weak |= symbol.size == 0;  // A label is no function of its own.
      symbol.is_size_guessed = symbol.size == 0 && kept[first_alias].is_size_guessed;
      if (symbol.size == 0) symbol.size = kept[first_alias].size;
    } else {
      if (symbol.size == 0 && symbol.address < covered_until) continue;
      first_alias = kept.size();
    }
    if (symbol.size == 0) {
      symbol.size = guess_end(elf, std::span(symbols).subspan(index), frames) - symbol.address;
      symbol.is_size_guessed = find_range(frames, symbol.address) == nullptr;
    }
    covered_until = std::max(covered_until, symbol.address + symbol.size);
    kept.push_back(symbol);
  }
  symbols = std::move(kept);
}

// Code that is a clone of two functions at once belongs to neither.
void separate_merged_clones(std::span<FunctionSymbol> table) {
  for (auto first = table.begin(), end = first; first != table.end(); first = end) {
    const ElfAddress start = first->range.start;
    end = std::find_if(first, table.end(), [&](const auto& f) { return f.range.start != start; });
    const auto is_of_another = [&](const FunctionSymbol& other) {
      return other.original != first->original &&
             readable_name(other.name) != readable_name(first->name);
    };
    if (first->is_cold_part() || std::none_of(first, end, is_of_another)) continue;
    for (FunctionSymbol& symbol : std::span(first, end)) symbol.original = start;
  }
}

// Points each clone at its original: the one in its own source file, else the global one, else,
// when the original was optimised away, the first of its fellow clones.
void link_clones(std::span<const ElfSymbol> symbols, std::span<FunctionSymbol> table) {
  using Originals = std::map<uint32_t, ElfAddress>;  // By source file.
  std::unordered_map<std::string_view, Originals> families;
  std::vector<size_t> clones;
  for (size_t index = 0; index < symbols.size(); ++index) {
    const std::string_view original = without_clone_suffix(symbols[index].name);
    if (original.size() == symbols[index].name.size()) continue;
    families.try_emplace(original);
    clones.push_back(index);
  }
  if (clones.empty()) return;
  for (const ElfSymbol& symbol : symbols) {
    const auto family = families.find(symbol.name);
    if (family != families.end()) family->second.emplace(symbol.source_file, symbol.address);
  }
  const auto link = [&](size_t index) {
    const ElfSymbol& clone = symbols[index];
    Originals& originals = families[without_clone_suffix(clone.name)];
    auto found = originals.find(clone.source_file);
    if (found == originals.end()) found = originals.find(0);
    // The linker turns hidden functions into locals of no source file.
    if (found == originals.end() && originals.size() == 1 && table[index].is_cold_part()) {
      found = originals.begin();
    }
    if (found == originals.end()) found = originals.emplace(clone.source_file, clone.address).first;
    table[index].original = found->second;
  };
  // Cold parts lie first in the file, but must never stand for the function.
  std::stable_partition(clones.begin(), clones.end(),
                        [&](size_t index) { return !table[index].is_cold_part(); });
  std::for_each(clones.begin(), clones.end(), link);
  separate_merged_clones(table);
}

// Merges what was appended from `middle` on into the sorted part before it.
void merge_tail(std::vector<FunctionSymbol>& table, size_t middle) {
  const auto by_start = [](const FunctionSymbol& left, const FunctionSymbol& right) {
    return left.range.start < right.range.start;
  };
  const auto tail = table.begin() + static_cast<std::ptrdiff_t>(middle);
  std::stable_sort(tail, table.end(), by_start);
  std::inplace_merge(table.begin(), tail, table.end(), by_start);
}

void add_unnamed(std::vector<FunctionSymbol>& table, std::span<const ElfRange> frames,
                 std::string_view module_name) {
  const size_t named = table.size();
  size_t next = 0;
  for (const ElfRange frame : frames) {
    while (next < named && table[next].range.start < frame.start) ++next;
    if (next < named && table[next].range.contains(frame.start)) continue;  // Spares a search.
    // A signal trampoline's unwind data begins one byte before it.
    const std::span<const FunctionSymbol> known(table.data(), named);
    if (find_function(known, frame.start) != nullptr) continue;
    if (frame.size() > 1 && find_function(known, frame.start + 1) != nullptr) continue;
    table.push_back({frame, name_by_address(module_name, frame.start), false, true, frame.start});
  }
  merge_tail(table, named);
}

// The vdso is stripped, and some of its exports do nothing but jump to their implementation.
void name_vdso_bodies(const ElfFile& elf, std::vector<FunctionSymbol>& table) {
  constexpr size_t kJumpSize = 5;
  for (const FunctionSymbol& entry : table) {
    const std::string_view code = elf.bytes_at(entry.range.start).substr(0, entry.range.size());
    if (!entry.name.starts_with("__vdso_") || entry.original != entry.range.start) continue;
    for (size_t at = 0; at + kJumpSize <= code.size() && code.size() <= 64; ++at) {
      if (code[at] != '\xe9' && code[at] != '\xe8') continue;
      const auto distance = static_cast<uint64_t>(ByteReader(code.substr(at + 1)).read<int32_t>());
      const ElfAddress target = entry.range.start + at + kJumpSize + distance;
      const FunctionSymbol* body = find_function(table, target);
      if (body == nullptr || !body->is_unnamed || body->range.start != target) continue;
      if (body->range.size() <= code.size()) continue;  // A thunk that many share.
      table[static_cast<size_t>(body - table.data())] = {body->range, entry.name, false, false,
                                                         entry.range.start};
    }
  }
}

}  // namespace

std::vector<FunctionSymbol> build_function_table(const ElfFile& elf, std::vector<ElfSymbol> symbols,
                                                 std::span<const ElfRange> frames,
                                                 std::string_view module_name) {
  keep_code_symbols(elf, symbols);
  size_and_thin(elf, symbols, frames);
  std::vector<FunctionSymbol> table;
  table.reserve(symbols.size());
  std::unordered_map<ElfAddress, std::string_view> resolvers;
  for (const ElfSymbol& symbol : symbols) {
    const bool is_ifunc = symbol.type == STT_GNU_IFUNC;
    if (is_ifunc) resolvers.emplace(symbol.address, symbol.name);
    table.push_back(
        {.range = {symbol.address, symbol.address + symbol.size},
         .name = std::string(symbol.name),
         .is_ifunc = is_ifunc,
         .original = symbol.address,
         .is_local = symbol.is_local,
         .may_be_alias = symbol.is_weak || symbol.is_old_version || symbol.type != STT_FUNC,
         .is_size_guessed = symbol.is_size_guessed});
  }
  link_clones(symbols, table);

  for (FunctionSymbol& stub : read_plt_stubs(elf, [&](ElfAddress at) { return resolvers[at]; })) {
    stub.original = stub.range.start;
    table.push_back(std::move(stub));
  }
  merge_tail(table, symbols.size());
  add_unnamed(table, frames, module_name);
  name_vdso_bodies(elf, table);
  return table;
}

const FunctionSymbol* find_function(std::span<const FunctionSymbol> table, ElfAddress address) {
  constexpr int kMostNestedFunctions = 8;
  const auto starting_before = [&](ElfAddress limit) {
    return std::partition_point(table.begin(), table.end(),
                                [&](const FunctionSymbol& f) { return f.range.start < limit; });
  };
  auto end = starting_before(address + 1);
  for (int tries = 0; tries < kMostNestedFunctions && end != table.begin(); ++tries) {
    const auto first_alias = starting_before(std::prev(end)->range.start);
    for (auto alias = first_alias; alias != end; ++alias) {
      if (alias->range.contains(address)) return &*alias;
    }
    end = first_alias;
  }
  return nullptr;
}

std::vector<ElfRange> find_gaps(const ElfFile& elf, std::span<const FunctionSymbol> table,
                                bool trusts_guesses) {
  std::vector<ElfRange> gaps;
  for (const ElfSection& section : elf.sections()) {
    if (!section.is_code() || section.is_plt()) continue;
    const ElfRange whole = section.range();
    ElfAddress covered_until = whole.start;
    auto function = std::partition_point(
        table.begin(), table.end(), [&](const auto& f) { return f.range.start < whole.start; });
    for (; function != table.end() && function->range.start < whole.end; ++function) {
      const ElfRange range = function->range;
      if (covered_until < range.start) gaps.push_back({covered_until, range.start});
      const bool is_sure = trusts_guesses || !function->is_size_guessed;
      covered_until = std::max(covered_until, is_sure ? range.end : range.start);
    }
    if (covered_until < whole.end) gaps.push_back({covered_until, whole.end});
  }
  std::sort(gaps.begin(), gaps.end(), [](ElfRange a, ElfRange b) { return a.start < b.start; });
  return gaps;
}

std::string name_by_address(std::string_view module_name, ElfAddress address) {
  return fmt::format("{}+{:#x}", module_name, address.value);
}

}  // namespace sprof
