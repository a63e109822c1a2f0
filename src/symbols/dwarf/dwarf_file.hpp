#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "symbols/elf_file.hpp"

namespace sprof {

// libdw's view of some debug sections of a file, which must outlive it.
//
// Left to itself libdw inflates every section when it opens a file, with zlib alone. So compressed
// sections reach it as an image that holds only those asked for, already inflated.
class DwarfFile {
 public:
  // `suffixes` are section names without ".debug_". Null when there is nothing to read.
  static std::unique_ptr<DwarfFile> open(const ElfFile& elf,
                                         std::span<const std::string_view> suffixes);
  // The same without a handle(), for a file that libdw may not know.
  static std::unique_ptr<DwarfFile> open_sections(const ElfFile& elf,
                                                  std::span<const std::string_view> suffixes);

  struct Part {
    std::string_view suffix;
    std::string_view bytes;  // Must outlive the file.
  };
  // A file like `model` whose sections are these. It is only for handle().
  static std::unique_ptr<DwarfFile> assemble(const ElfFile& model, std::vector<Part> parts);

  DwarfFile(const DwarfFile&) = delete;
  DwarfFile& operator=(const DwarfFile&) = delete;
  ~DwarfFile() { dwarf_end(dwarf_); }

  Dwarf* handle() const { return dwarf_; }
  std::string_view section(std::string_view suffix) const;

 private:
  DwarfFile() = default;
  static std::unique_ptr<DwarfFile> with_handle(std::unique_ptr<DwarfFile> file);

  std::unique_ptr<ElfFile> inflated_;
  const ElfFile* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
};

}  // namespace sprof
