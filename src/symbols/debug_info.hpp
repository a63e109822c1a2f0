#pragma once

#include <memory>
#include <vector>

#include "symbols/debug_files.hpp"
#include "symbols/debug_unit.hpp"
#include "symbols/dwarf_file.hpp"

namespace sprof {

// The compilation units of one module. Only a unit that is asked about is read.
class DebugInfo {
 public:
  // `holder`, at `path`, has the DWARF for `code`; both must outlive the result, which may be null.
  static std::unique_ptr<DebugInfo> open(const ElfFile& code, const ElfFile& holder,
                                         const std::string& path, const DebugSearch& search);

  DebugUnit* unit_at(ElfAddress address);

  // Reads every unit that has code, one at a time, and keeps none.
  void for_each_unit(const std::function<void(DebugUnit&)>& visit);

 private:
  explicit DebugInfo(const ElfFile& code) : code_(code) {}
  void index_units();

  struct Slot {
    Dwarf_Die root;
    std::unique_ptr<DebugUnit> unit;
  };

  const ElfFile& code_;
  DebugFile shared_file_;
  std::unique_ptr<DwarfFile> shared_dwarf_;
  std::unique_ptr<DwarfFile> dwarf_;
  LineSections sections_;
  std::vector<Slot> slots_;
  RangeIndex<size_t> index_;
};

}  // namespace sprof
