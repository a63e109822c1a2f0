#include "symbols/dwarf/debug_info.hpp"

#include <dwarf.h>
#include <fmt/core.h>

#include <array>

#include "base/progress.hpp"
#include "symbols/dwarf/entries.hpp"
#include "symbols/dwarf/source_names.hpp"

namespace sprof {
namespace {

// Everything but the locations of variables, macros and indexes.
constexpr std::array<std::string_view, 9> kNameSections = {
    "info", "abbrev", "line", "line_str", "str", "str_offsets", "addr", "ranges", "rnglists"};

bool is_skeleton(const Dwarf_Die& root) {
  uint8_t type = 0;
  dwarf_cu_info(root.cu, nullptr, &type, nullptr, nullptr, nullptr, nullptr, nullptr);
  return type == DW_UT_skeleton;
}

}  // namespace

std::unique_ptr<DebugInfo> DebugInfo::open(const ElfFile& code, const std::string& code_path,
                                           const ElfFile& holder, const std::string& path,
                                           const DebugSearch& search,
                                           std::set<std::string>& problems) {
  std::unique_ptr<DebugInfo> info(new DebugInfo(code, problems));
  info->dwarf_ = DwarfFile::open(holder, kNameSections);
  if (!info->dwarf_) return nullptr;
  const DwarfFile& dwarf = *info->dwarf_;
  info->shared_file_ = find_shared_debug_file(holder, path, search);
  if (info->shared_file_.elf) {
    info->shared_dwarf_ = DwarfFile::open(*info->shared_file_.elf, kNameSections);
    if (info->shared_dwarf_) dwarf_setalt(dwarf.handle(), info->shared_dwarf_->handle());
  }
  if (!info->shared_file_.problem.empty()) problems.insert(info->shared_file_.problem);
  info->sections_ = {dwarf.section("line"), dwarf.section("line_str"), dwarf.section("str")};
  if (info->index_units()) info->open_package(find_dwarf_package(code_path, path, search));
  return info;
}

// clang writes no .debug_aranges, so the first entry of each unit is read instead. Returns whether
// any is a skeleton.
bool DebugInfo::index_units() {
  bool has_skeleton = false;
  Dwarf_Die root;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_->handle(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
    if (root.addr == nullptr) continue;
    has_skeleton |= is_skeleton(root);
    const std::vector<ElfRange> ranges = live_ranges(root, code_);
    for (const ElfRange range : ranges) index_.add(range, slots_.size());
    if (!ranges.empty()) {
      slots_.push_back({root, nullptr});
    } else if (dwarf_tag(&root) != DW_TAG_type_unit) {
      units_without_code_.push_back(root);
    }
  }
  index_.seal();
  return has_skeleton;
}

void DebugInfo::open_package(DebugFile file) {
  if (!file.elf) {
    why_entries_lack_ = !file.problem.empty()
                            ? file.problem
                            : "a .dwo file cannot be read from where it was compiled, and there is "
                              "no .dwp package beside the binary";
    return;
  }
  package_ = DwarfPackage::open(std::move(file.elf), *dwarf_);
  why_entries_lack_ = fmt::format(
      "{} is from another build, or is damaged (GNU dwp cannot package DWARF 5; llvm-dwp can)",
      file.path);
}

std::unique_ptr<DebugUnit> DebugInfo::read_unit(Dwarf_Die root) {
  auto unit = std::make_unique<DebugUnit>(
      root, sections_, code_, package_ && is_skeleton(root) ? package_->unit_for(root) : nullptr);
  if (unit->lacks_entries())
    problems_.insert("its inlined calls are unknown: " + why_entries_lack_);
  return unit;
}

DebugUnit* DebugInfo::unit_in(Slot& slot) {
  if (!slot.unit) slot.unit = read_unit(slot.root);
  return slot.unit.get();
}

DebugUnit* DebugInfo::unit_at(ElfAddress address) {
  const size_t* found = index_.find(address);
  return found != nullptr ? unit_in(slots_[*found]) : nullptr;
}

bool DebugInfo::may_be_fortran_at(ElfAddress address) {
  const size_t* found = index_.find(address);
  if (found == nullptr) return false;
  Dwarf_Die& root = slots_[*found].root;
  // A unit of the link-time optimiser mixes languages.
  return is_fortran(root) || is_skeleton(root) ||
         text_of(root, DW_AT_producer).starts_with("GNU GIMPLE");
}

std::vector<DebugUnit*> DebugInfo::units_from(ElfAddress start) {
  if (!slots_by_start_) {
    slots_by_start_.emplace();
    for (size_t index = 0; index < slots_.size(); ++index) {
      for (const ElfRange range : live_ranges(slots_[index].root, code_)) {
        slots_by_start_->emplace(range.start, index);
      }
    }
  }
  std::vector<DebugUnit*> units;
  for (auto [each, end] = slots_by_start_->equal_range(start); each != end; ++each) {
    units.push_back(unit_in(slots_[each->second]));
  }
  return units;
}

bool DebugInfo::may_define(const std::string& name) {
  constexpr size_t kMostSearchedUnits = 500;
  if (slots_.size() + units_without_code_.size() > kMostSearchedUnits) return true;
  if (!defined_names_) {
    defined_names_.emplace();
    const auto add = [&](DebugUnit& unit) {
      defined_names_->insert(unit.defined_names().begin(), unit.defined_names().end());
      has_unread_units_ |= unit.lacks_entries();
    };
    for_each_unit(add);
    for (const Dwarf_Die& root : units_without_code_) add(*read_unit(root));
  }
  return has_unread_units_ || defined_names_->contains(name);
}

void DebugInfo::for_each_unit(const std::function<void(DebugUnit&)>& visit) {
  Progress progress("reading line tables", slots_.size());
  for (const Slot& slot : slots_) {
    visit(*read_unit(slot.root));
    progress.step();
  }
}

}  // namespace sprof
