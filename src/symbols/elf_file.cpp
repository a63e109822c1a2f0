#include "symbols/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/bytes.hpp"
#include "base/file_descriptor.hpp"

namespace sprof {
namespace {

constexpr size_t kSmallFileSize = 256 << 10;

bool is_x86(const GElf_Ehdr& header) {
  const bool is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
  return header.e_ident[EI_DATA] == ELFDATA2LSB &&
         header.e_machine == (is_64_bit ? EM_X86_64 : EM_386);
}

bool is_name_or_unwind_table(const ElfSection& section) {
  const uint32_t type = section.header.sh_type;
  return type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB || type == SHT_DYNAMIC ||
         type == SHT_GNU_versym || section.is_plt() || section.name.starts_with(".eh_frame") ||
         section.name.starts_with(".gnu_debug") || section.name.ends_with(".plt");
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  // O_NONBLOCK: the path comes from the target, and may name a FIFO.
  const FileDescriptor file = FileDescriptor::open(path, O_RDONLY | O_NONBLOCK);
  return file ? from_mapping(MappedFile::map(file.get(), path)) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::from_image(std::string_view image) {
  std::unique_ptr<MappedFile> file = MappedFile::allocate(image.size());
  if (file) image.copy(file->bytes().data(), image.size());
  return from_mapping(std::move(file));
}

std::unique_ptr<ElfFile> ElfFile::from_mapping(std::unique_ptr<MappedFile> file) {
  if (!file) return nullptr;
  std::unique_ptr<ElfFile> elf(new ElfFile);
  elf->file_ = std::move(file);
  const auto refuse = [&](int error_number) {
    elf.reset();
    errno = error_number;
    return nullptr;
  };
  if (!elf->bytes().starts_with(ELFMAG)) return refuse(ENOEXEC);
  elf->file_->pin(0, sizeof(GElf_Ehdr));
  elf_version(EV_CURRENT);
  elf->elf_ = elf_memory(elf->file_->bytes().data(), elf->file_->bytes().size());
  GElf_Ehdr& header = elf->header_;
  if (gelf_getehdr(elf->elf_, &header) == nullptr || !is_x86(header)) return refuse(ENOEXEC);
  // libelf keeps pointers to the headers, and trusts what it has checked once.
  elf->file_->pin(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);

  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf->elf_, index, &segment) != nullptr; ++index) {
    elf->program_headers_.push_back(segment);
  }
  elf->read_sections();
  if (elf->sections_.size() <= 1) elf->derive_sections();
  for (const ElfSection& section : elf->sections_) {
    if (section.is_code()) elf->code_sections_.push_back(&section);
  }
  const void* id = nullptr;
  const ssize_t id_size = dwelf_elf_gnu_build_id(elf->elf_, &id);
  if (id_size > 0) elf->build_id_ = build_id_text(id, static_cast<size_t>(id_size));
  return elf;
}

void ElfFile::read_sections() {
  size_t names_index = 0;
  if (elf_getshdrstrndx(elf_, &names_index) != 0) return;
  sections_.emplace_back();
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf_, handle)) != nullptr;) {
    ElfSection& section = sections_.emplace_back();
    section.handle = handle;
    if (gelf_getshdr(handle, &section.header) == nullptr) continue;
    if (section.header.sh_type == SHT_NOBITS) continue;
    section.bytes = slice(section.header.sh_offset, section.header.sh_size);
  }
  if (names_index >= sections_.size()) return;
  for (ElfSection& section : sections_) {
    section.name = string_at(sections_[names_index].bytes, section.header.sh_name);
  }
}

uint32_t ElfFile::add_section(std::string name, uint32_t type, uint64_t address, uint64_t size) {
  const std::string_view contents = bytes_at(ElfAddress(address)).substr(0, size);
  const auto offset =
      static_cast<uint64_t>(contents.empty() ? 0 : contents.data() - bytes().data());
  sections_.push_back(
      {std::move(name),
       {.sh_type = type, .sh_addr = address, .sh_offset = offset, .sh_size = contents.size()},
       nullptr,
       contents});
  return static_cast<uint32_t>(sections_.size() - 1);
}

// Section headers are not loaded, and sstrip removes them. What the loader needs is still there.
void ElfFile::derive_sections() {
  sections_.assign(1, {});
  for (const GElf_Phdr& segment : program_headers_) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    sections_[add_section(".text", SHT_PROGBITS, segment.p_vaddr, segment.p_filesz)]
        .header.sh_flags = SHF_ALLOC | SHF_EXECINSTR;
  }
  const auto value_of = [&](int64_t tag) {
    const std::vector<uint64_t> values = dynamic_values(tag);
    return values.empty() ? 0 : values[0];
  };
  const uint64_t symbols = value_of(DT_SYMTAB);
  if (symbols == 0 || value_of(DT_STRTAB) == 0) return;
  // Nothing gives the size of the symbol table, but every linker puts another table right after it.
  uint64_t end = symbols;
  for (const int64_t tag : kDynamicTableTags) {
    const uint64_t table = value_of(tag);
    if (table > symbols && (end == symbols || table < end)) end = table;
  }
  const uint32_t names =
      add_section(".dynstr", SHT_STRTAB, value_of(DT_STRTAB), value_of(DT_STRSZ));
  sections_[add_section(".dynsym", SHT_DYNSYM, symbols, end - symbols)].header.sh_link = names;
  if (const uint64_t versions = value_of(DT_VERSYM); versions != 0) {
    const uint64_t count =
        (end - symbols) / (word_size() == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
    add_section(".gnu.version", SHT_GNU_versym, versions, count * sizeof(GElf_Versym));
  }
}

std::string_view ElfFile::slice(uint64_t offset, uint64_t size) const {
  return bytes_from(bytes(), offset).substr(0, size);
}

const GElf_Phdr* ElfFile::program_header(uint32_t type) const {
  for (const GElf_Phdr& segment : program_headers_) {
    if (segment.p_type == type) return &segment;
  }
  return nullptr;
}

const ElfSection* ElfFile::section(std::string_view name) const {
  for (const ElfSection& section : sections_) {
    if (section.name == name && !section.bytes.empty()) return &section;
  }
  return nullptr;
}

const ElfSection* ElfFile::code_section_at(ElfAddress address) const {
  for (const ElfSection* section : code_sections_) {
    if (section->range().contains(address)) return section;
  }
  return nullptr;
}

const ElfSection* ElfFile::debug_section(std::string_view suffix) const {
  const ElfSection* found = section(std::string(".debug_").append(suffix));
  return found != nullptr ? found : section(std::string(".zdebug_").append(suffix));
}

bool ElfFile::comment_has(std::string_view text) const {
  const ElfSection* comment = section(".comment");
  return comment != nullptr && comment->bytes.find(text) != std::string_view::npos;
}

std::string_view ElfFile::bytes_at(ElfAddress address) const {
  for (const GElf_Phdr& segment : program_headers_) {
    const uint64_t offset = address.value - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_filesz) {
      return slice(segment.p_offset + offset, segment.p_filesz - offset);
    }
  }
  return {};
}

std::vector<uint64_t> ElfFile::dynamic_values(int64_t tag) const {
  std::vector<uint64_t> values;
  const GElf_Phdr* dynamic = program_header(PT_DYNAMIC);
  if (dynamic == nullptr) return values;
  ByteReader reader(slice(dynamic->p_offset, dynamic->p_filesz));
  while (reader.remaining() >= 2 * word_size()) {
    const auto entry_tag = static_cast<int64_t>(reader.read_word(word_size()));
    const uint64_t value = reader.read_word(word_size());
    if (entry_tag == DT_NULL) break;
    if (entry_tag == tag) values.push_back(value);
  }
  return values;
}

std::vector<std::string> ElfFile::dynamic_strings(int64_t tag) const {
  std::vector<std::string> strings;
  const std::vector<uint64_t> table = dynamic_values(DT_STRTAB);
  if (table.empty()) return strings;
  for (const uint64_t offset : dynamic_values(tag)) {
    strings.emplace_back(string_at(bytes_at(ElfAddress(table[0])), offset));
  }
  return strings;
}

void ElfFile::pin_tables() {
  if (tables_are_pinned_ || has_changed()) return;
  if (bytes().size() <= kSmallFileSize) file_->pin(0, bytes().size());
  bool has_all = true;
  for (const ElfSection& section : sections_) {
    if (is_name_or_unwind_table(section)) {
      has_all &= file_->pin(section.header.sh_offset, section.bytes.size());
    }
  }
  tables_are_pinned_ = has_all && !has_changed();
}

std::string_view bytes_from(std::string_view bytes, uint64_t offset) {
  return offset < bytes.size() ? bytes.substr(offset) : std::string_view();
}

std::string_view string_at(std::string_view table, uint64_t offset) {
  const std::string_view rest = bytes_from(table, offset);
  return rest.substr(0, rest.find('\0'));
}

std::string build_id_text(const void* bytes, size_t size) {
  std::string text;
  for (const uint8_t byte : std::span(static_cast<const uint8_t*>(bytes), size)) {
    text += fmt::format("{:02x}", byte);
  }
  return text;
}

}  // namespace sprof
