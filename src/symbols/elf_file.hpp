#pragma once

#include <gelf.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.hpp"
#include "symbols/mapped_file.hpp"

namespace sprof {

// The entries of the dynamic section that hold the address of a table.
constexpr std::array<int64_t, 11> kDynamicTableTags = {
    DT_HASH,    DT_GNU_HASH, DT_STRTAB, DT_SYMTAB, DT_VERSYM, DT_VERDEF,
    DT_VERNEED, DT_RELA,     DT_REL,    DT_JMPREL, DT_PLTGOT};

struct ElfSection {
  std::string name;
  GElf_Shdr header{};
  Elf_Scn* handle = nullptr;
  std::string_view bytes;  // As stored; empty when the file does not hold them.

  ElfRange range() const {
    return {ElfAddress(header.sh_addr), ElfAddress(header.sh_addr + header.sh_size)};
  }
  bool is_code() const { return (header.sh_flags & SHF_EXECINSTR) != 0; }
  bool is_plt() const { return is_code() && (name.starts_with(".plt") || name == ".iplt"); }
};

// The headers of one x86 ELF file: a program, a library or a debug file.
class ElfFile {
 public:
  // These give null with errno set: to ENOEXEC for anything else.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  static std::unique_ptr<ElfFile> from_image(std::string_view image);
  static std::unique_ptr<ElfFile> from_mapping(std::unique_ptr<MappedFile> file);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile() { elf_end(elf_); }

  Elf* handle() const { return elf_; }
  const GElf_Ehdr& header() const { return header_; }
  unsigned word_size() const { return header_.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4; }
  const std::string& build_id() const { return build_id_; }
  std::string_view bytes() const { return {file_->bytes().data(), file_->bytes().size()}; }

  const std::vector<GElf_Phdr>& program_headers() const { return program_headers_; }
  const GElf_Phdr* program_header(uint32_t type) const;
  const std::vector<ElfSection>& sections() const { return sections_; }  // By index.
  const ElfSection* section(std::string_view name) const;                // Only with contents.
  const ElfSection* code_section_at(ElfAddress address) const;
  const ElfSection* debug_section(std::string_view suffix) const;  // .debug_ or .zdebug_SUFFIX
  bool comment_has(std::string_view text) const;  // Compilers and linkers sign .comment.

  std::string_view bytes_at(ElfAddress address) const;  // To the end of the segment.
  std::vector<uint64_t> dynamic_values(int64_t tag) const;
  std::vector<std::string> dynamic_strings(int64_t tag) const;

  // Keeps symbols and unwind data safe from a rewrite of the file; all of a small file.
  void pin_tables();
  bool has_changed() const { return file_->has_changed(!build_id_.empty()); }
  bool tables_are_intact() const { return tables_are_pinned_ || !has_changed(); }

 private:
  ElfFile() = default;
  std::string_view slice(uint64_t offset, uint64_t size) const;
  void read_sections();
  void derive_sections();
  uint32_t add_section(std::string name, uint32_t type, uint64_t address, uint64_t size);

  std::unique_ptr<MappedFile> file_;
  Elf* elf_ = nullptr;
  GElf_Ehdr header_{};
  std::vector<GElf_Phdr> program_headers_;
  std::vector<ElfSection> sections_;
  std::vector<const ElfSection*> code_sections_;
  std::string build_id_;
  bool tables_are_pinned_ = false;
};

// Empty when `offset` is outside `bytes`.
std::string_view bytes_from(std::string_view bytes, uint64_t offset);

// The NUL-terminated string at `offset` of a string table; empty when outside it.
std::string_view string_at(std::string_view table, uint64_t offset);

std::string build_id_text(const void* bytes, size_t size);

}  // namespace sprof
