#include "symbols/plt_stubs.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/bytes.hpp"
#include "symbols/relocations.hpp"

namespace sprof {
namespace {

using SlotNames = std::unordered_map<uint64_t, std::string_view>;

// Which function each slot of the global offset table holds.
SlotNames read_slot_names(const ElfFile& elf,
                          const std::function<std::string_view(ElfAddress)>& name_of_resolver) {
  std::vector<ElfRange> tables;
  for (const ElfSection& section : elf.sections()) {
    if (section.name.starts_with(".got")) tables.push_back(section.range());
  }
  const auto is_in_got = [&](ElfAddress slot) {
    return std::any_of(tables.begin(), tables.end(), [&](ElfRange t) { return t.contains(slot); });
  };
  SlotNames names;
  for_each_relocation(elf, [&](const Relocation& relocation) {
    const auto& [slot, kind, addend, symbol] = relocation;
    if (kind == Relocation::Kind::Indirect) names[slot.value] = name_of_resolver(addend);
    // Tables of virtual functions make up most of the rest, and no stub jumps through those.
    if (kind == Relocation::Kind::Symbolic && is_in_got(slot)) names[slot.value] = symbol->name;
  });
  return names;
}

// What %ebx may point to in position-independent i386 code: mold differs from the other linkers.
std::vector<uint64_t> table_bases(const ElfFile& elf) {
  std::vector<uint64_t> bases;
  for (const char* name : {".got.plt", ".got"}) {
    if (const ElfSection* section = elf.section(name)) bases.push_back(section->header.sh_addr);
  }
  if (bases.size() == 2 && elf.comment_has("mold")) std::swap(bases[0], bases[1]);
  return bases;
}

// The function that `code` reaches if it begins with a jump through a slot.
std::string_view target_of_jump(std::string_view code, uint64_t address, unsigned word_size,
                                const std::vector<uint64_t>& bases, const SlotNames& names) {
  constexpr size_t kJumpSize = 6;
  if (code.size() < kJumpSize || code[0] != '\xff') return {};
  const auto operand = static_cast<uint64_t>(ByteReader(code.substr(2)).read<int32_t>());
  const auto name_at = [&](uint64_t slot) {
    const auto found = names.find(word_size == 8 ? slot : static_cast<uint32_t>(slot));
    return found != names.end() ? found->second : std::string_view();
  };
  if (code[1] == '\x25') return name_at(word_size == 8 ? address + kJumpSize + operand : operand);
  if (code[1] != '\xa3') return {};
  for (const uint64_t base : bases) {
    if (!name_at(base + operand).empty()) return name_at(base + operand);
  }
  return {};
}

}  // namespace

std::vector<FunctionSymbol> read_plt_stubs(
    const ElfFile& elf, const std::function<std::string_view(ElfAddress)>& name_of_resolver) {
  const SlotNames names = read_slot_names(elf, name_of_resolver);
  const std::vector<uint64_t> bases = table_bases(elf);
  std::vector<FunctionSymbol> stubs;
  for (const ElfSection& section : elf.sections()) {
    if (!section.is_plt() || section.bytes.empty()) continue;
    const ElfRange all = section.range();
    const size_t first = stubs.size();
    // Stubs take 16 bytes, or 8 when they are a bare jump; each lasts until the next.
    for (size_t offset = 0; offset < section.bytes.size(); ++offset) {
      const std::string_view name = target_of_jump(
          section.bytes.substr(offset), all.start.value + offset, elf.word_size(), bases, names);
      if (name.empty()) continue;
      const ElfAddress start = all.start + (offset % 8 == 0 ? offset : offset / 16 * 16);
      if (stubs.size() > first) stubs.back().range.end = start;
      stubs.push_back({{start, all.end}, std::string(name).append("@plt")});
      offset += 5;
    }
    const ElfAddress header_end = stubs.size() > first ? stubs[first].range.start : all.end;
    if (header_end > all.start) stubs.push_back({{all.start, header_end}, section.name});
  }
  for (FunctionSymbol& stub : stubs) stub.is_plt_stub = true;
  return stubs;
}

}  // namespace sprof
