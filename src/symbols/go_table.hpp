#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "symbols/binary.hpp"
#include "symbols/elf_symbols.hpp"

namespace sprof {

// .gopclntab, as Go 1.18 and later write it. The runtime needs it, so it survives stripping.
class GoTable {
 public:
  explicit GoTable(const ElfFile& elf);  // `elf` must outlive this.

  bool is_empty() const { return function_count_ == 0; }
  std::vector<ElfSymbol> symbols() const;

  // Innermost first, and never empty. The name of the last frame is left to the symbols.
  std::vector<SourceFrame> describe(ElfAddress address);

 private:
  struct Function;

  void read_header(const ElfSection& section);
  ElfRange range_of(size_t index) const;
  Function function_numbered(size_t index) const;
  int64_t value_at(const Function& function, uint32_t table, ElfAddress address) const;
  SourceFrame position_at(const Function& function, ElfAddress address) const;
  std::vector<SourceFrame> frames_at(const Function& function, ElfAddress address);
  ElfAddress find_function_data() const;

  const ElfFile& elf_;
  ElfAddress address_;
  ElfAddress text_;
  bool is_since_1_20_ = false;
  size_t function_count_ = 0;
  uint64_t names_offset_ = 0;
  std::string_view names_;
  std::string_view unit_files_;
  std::string_view file_names_;
  std::string_view value_tables_;
  std::string_view functions_;
  std::optional<ElfAddress> function_data_;  // Zero if it cannot be found.
};

}  // namespace sprof
