#pragma once

#include <memory>
#include <vector>

#include "symbols/dwarf/dwarf_file.hpp"

namespace sprof {

// One unit of a package. libdw takes it for a file of its own, and knows nothing of its skeleton.
class PackagedUnit {
 public:
  // The entry's address ranges, which may be relative to an address that only the skeleton has.
  std::vector<ElfRange> ranges_of(Dwarf_Die& entry) const;

  Dwarf_Die root{};

 private:
  friend class DwarfPackage;

  std::unique_ptr<DwarfFile> file_;
  Dwarf_Half version_ = 0;
  Dwarf_Addr base_address_ = 0;
  std::string_view range_lists_;  // In DWARF 5.
};

// A .dwp file: the .dwo files of a program in one. libdw reads these only from version 0.191, and
// only beside a file that it has opened by name.
class DwarfPackage {
 public:
  // `skeletons` is the program's own DWARF, and must outlive the result. Null without an index.
  static std::unique_ptr<DwarfPackage> open(std::unique_ptr<ElfFile> elf,
                                            const DwarfFile& skeletons);

  // Null if the package does not have it, as when it is from another build.
  std::unique_ptr<PackagedUnit> unit_for(Dwarf_Die& skeleton) const;

 private:
  DwarfPackage(std::unique_ptr<ElfFile> elf, const DwarfFile& skeletons)
      : elf_(std::move(elf)), skeletons_(skeletons) {}
  std::vector<DwarfFile::Part> parts_of_unit(uint64_t id) const;

  std::unique_ptr<ElfFile> elf_;
  std::unique_ptr<DwarfFile> sections_;
  const DwarfFile& skeletons_;
};

}  // namespace sprof
