#include "symbols/elf_symbols.hpp"

#include "base/bytes.hpp"

namespace sprof {
namespace {

template <typename Entry>
std::vector<ElfSymbol> read_entries(std::string_view table, std::string_view names,
                                    std::string_view versions) {
  constexpr uint16_t kHiddenVersion = 0x8000;
  std::vector<ElfSymbol> symbols;
  symbols.reserve(table.size() / sizeof(Entry));
  ByteReader version_reader(versions);
  uint32_t source_file = 0;
  for (ByteReader reader(table); reader.remaining() >= sizeof(Entry);) {
    const auto entry = reader.read<Entry>();
    const uint16_t version = version_reader.remaining() >= 2 ? version_reader.read<uint16_t>() : 0;
    const std::string_view name = string_at(names, entry.st_name);
    const size_t at_sign = name.find('@');
    ElfSymbol& symbol = symbols.emplace_back();
    symbol.name = name.substr(0, at_sign);
    symbol.address = ElfAddress(entry.st_value);
    symbol.size = entry.st_size;
    symbol.type = GELF_ST_TYPE(entry.st_info);
    symbol.is_defined = entry.st_shndx != SHN_UNDEF && entry.st_shndx != SHN_ABS;
    symbol.is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL;
    symbol.is_weak = GELF_ST_BIND(entry.st_info) == STB_WEAK;
    symbol.is_old_version = (version & kHiddenVersion) != 0 ||
                            (at_sign != std::string_view::npos && name.rfind('@') == at_sign);
    if (symbol.type == STT_FILE) ++source_file;
    if (symbol.is_local) symbol.source_file = source_file;
  }
  return symbols;
}

}  // namespace

std::vector<ElfSymbol> read_symbols(const ElfFile& elf, std::string_view table_name) {
  const ElfSection* table = elf.section(table_name);
  if (table == nullptr || table->header.sh_link >= elf.sections().size()) return {};
  const std::string_view names = elf.sections()[table->header.sh_link].bytes;
  const ElfSection* versions = table_name == ".dynsym" ? elf.section(".gnu.version") : nullptr;
  const std::string_view version_bytes = versions != nullptr ? versions->bytes : "";
  return elf.word_size() == 8 ? read_entries<Elf64_Sym>(table->bytes, names, version_bytes)
                              : read_entries<Elf32_Sym>(table->bytes, names, version_bytes);
}

}  // namespace sprof
