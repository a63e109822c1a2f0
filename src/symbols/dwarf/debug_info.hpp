#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "symbols/debug_files.hpp"
#include "symbols/dwarf/debug_unit.hpp"
#include "symbols/dwarf/dwarf_file.hpp"

namespace sprof {

// The compilation units of one module. Only a unit that is asked about is read.
class DebugInfo {
 public:
  // `holder`, at `path`, has the DWARF for `code`. What turns out to be missing is added to
  // `problems`. These three must outlive the result, which may be null.
  static std::unique_ptr<DebugInfo> open(const ElfFile& code, const std::string& code_path,
                                         const ElfFile& holder, const std::string& path,
                                         const DebugSearch& search,
                                         std::set<std::string>& problems);

  DebugUnit* unit_at(ElfAddress address);
  bool may_be_fortran_at(ElfAddress address);            // Reads no unit.
  std::vector<DebugUnit*> units_from(ElfAddress start);  // All that have a range starting there.

  // Whether any unit defines this function. The first call reads them all, unless they are so many
  // that the answer is simply yes.
  bool may_define(const std::string& name);

  // Reads every unit that has code, one at a time, and keeps none.
  void for_each_unit(const std::function<void(DebugUnit&)>& visit);

 private:
  struct Slot {
    Dwarf_Die root;
    std::unique_ptr<DebugUnit> unit;
  };

  DebugInfo(const ElfFile& code, std::set<std::string>& problems)
      : code_(code), problems_(problems) {}
  bool index_units();
  void open_package(DebugFile file);
  std::unique_ptr<DebugUnit> read_unit(Dwarf_Die root);
  DebugUnit* unit_in(Slot& slot);

  const ElfFile& code_;
  std::set<std::string>& problems_;
  DebugFile shared_file_;
  std::unique_ptr<DwarfFile> shared_dwarf_;
  std::unique_ptr<DwarfFile> dwarf_;
  std::unique_ptr<DwarfPackage> package_;
  std::string why_entries_lack_;
  LineSections sections_;
  std::vector<Dwarf_Die> units_without_code_;
  std::vector<Slot> slots_;
  RangeIndex<size_t> index_;
  std::optional<std::multimap<ElfAddress, size_t>> slots_by_start_;
  std::optional<std::set<std::string>> defined_names_;
  bool has_unread_units_ = false;
};

}  // namespace sprof
