#include "symbols/debug_info.hpp"

#include <array>

namespace sprof {
namespace {

// Everything but the locations of variables, macros and indexes.
constexpr std::array<std::string_view, 9> kNameSections = {
    "info", "abbrev", "line", "line_str", "str", "str_offsets", "addr", "ranges", "rnglists"};

}  // namespace

std::unique_ptr<DebugInfo> DebugInfo::open(const ElfFile& code, const ElfFile& holder,
                                           const std::string& path, const DebugSearch& search) {
  std::unique_ptr<DebugInfo> info(new DebugInfo(code));
  info->dwarf_ = DwarfFile::open(holder, kNameSections);
  if (!info->dwarf_) return nullptr;
  const DwarfFile& dwarf = *info->dwarf_;
  info->shared_file_ = find_shared_debug_file(holder, path, search);
  if (info->shared_file_.elf) {
    info->shared_dwarf_ = DwarfFile::open(*info->shared_file_.elf, kNameSections);
    if (info->shared_dwarf_) dwarf_setalt(dwarf.handle(), info->shared_dwarf_->handle());
  }
  info->sections_ = {dwarf.section("line"), dwarf.section("line_str"), dwarf.section("str")};
  info->index_units();
  return info;
}

// clang writes no .debug_aranges, so the first entry of each unit is read instead.
void DebugInfo::index_units() {
  Dwarf_Die root;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_->handle(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
    if (root.addr == nullptr) continue;
    const std::vector<ElfRange> ranges = live_ranges(root, code_);
    for (const ElfRange range : ranges) index_.add(range, slots_.size());
    if (!ranges.empty()) slots_.push_back({root, nullptr});
  }
  index_.seal();
}

DebugUnit* DebugInfo::unit_at(ElfAddress address) {
  const size_t* found = index_.find(address);
  if (found == nullptr) return nullptr;
  Slot& slot = slots_[*found];
  if (!slot.unit) slot.unit = std::make_unique<DebugUnit>(slot.root, sections_, code_);
  return slot.unit.get();
}

void DebugInfo::for_each_unit(const std::function<void(DebugUnit&)>& visit) {
  for (const Slot& slot : slots_) {
    DebugUnit unit(slot.root, sections_, code_);
    visit(unit);
  }
}

}  // namespace sprof
