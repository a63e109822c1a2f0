#include "symbols/relocations.hpp"

#include "base/bytes.hpp"

namespace sprof {

static_assert(R_386_32 == R_X86_64_64 && R_386_GLOB_DAT == R_X86_64_GLOB_DAT &&
              R_386_JMP_SLOT == R_X86_64_JUMP_SLOT && R_386_RELATIVE == R_X86_64_RELATIVE);

void for_each_relocation(const ElfFile& elf, const std::function<void(const Relocation&)>& visit) {
  using enum Relocation::Kind;
  const unsigned word = elf.word_size();
  const unsigned type_bits = word == 8 ? 32 : 8;
  const uint64_t indirect = word == 8 ? R_X86_64_IRELATIVE : R_386_IRELATIVE;
  const std::vector<ElfSymbol> symbols = read_symbols(elf, ".dynsym");
  for (const ElfSection& section : elf.sections()) {
    const bool has_addend = section.header.sh_type == SHT_RELA;
    if (!has_addend && section.header.sh_type != SHT_REL) continue;
    if (!section.name.ends_with("plt") && elf.has_changed()) continue;
    for (ByteReader reader(section.bytes); reader.remaining() >= (has_addend ? 3 : 2) * word;) {
      const ElfAddress slot(reader.read_word(word));
      const uint64_t info = reader.read_word(word);
      ElfAddress addend(has_addend ? reader.read_word(word) : 0);
      const uint64_t type = info & ((uint64_t{1} << type_bits) - 1);
      if (type == indirect || type == R_386_RELATIVE) {
        ByteReader stored(has_addend ? std::string_view() : elf.bytes_at(slot));
        if (stored.remaining() >= word) addend = ElfAddress(stored.read_word(word));
        visit({slot, type == indirect ? Indirect : Relative, addend});
      } else if ((type == R_386_32 || type == R_386_GLOB_DAT || type == R_386_JMP_SLOT) &&
                 info >> type_bits < symbols.size()) {
        visit({slot, Symbolic, addend, &symbols[info >> type_bits]});
      }
    }
  }
}

std::unordered_map<ElfAddress, ElfAddress> read_relocated_pointers(const ElfFile& elf) {
  std::unordered_map<ElfAddress, ElfAddress> pointers;
  for_each_relocation(elf, [&](const Relocation& relocation) {
    const auto& [slot, kind, addend, symbol] = relocation;
    if (kind == Relocation::Kind::Relative) {
      pointers[slot] = addend;
    } else if (kind == Relocation::Kind::Indirect || symbol->type == STT_GNU_IFUNC ||
               (!symbol->is_defined && symbol->type == STT_FUNC)) {
      pointers[slot] = ElfAddress();
    } else if (symbol->is_defined) {
      pointers[slot] = symbol->address + addend.value;
    }
  });
  return pointers;
}

}  // namespace sprof
