#include "symbols/dwarf/dwarf_package.hpp"

#include <dwarf.h>

#include <array>

#include "base/bytes.hpp"

namespace sprof {
namespace {

constexpr std::array<std::string_view, 6> kPackageSections = {
    "info.dwo", "abbrev.dwo", "str.dwo", "str_offsets.dwo", "rnglists.dwo", "cu_index"};

// The section that a column of the index is about; empty if we do not need it.
std::string_view section_of_column(uint32_t column, unsigned index_version) {
  switch (column) {
    case 1: return "info";
    case 3: return "abbrev";
    case 6: return "str_offsets";
    case 8: return index_version == 5 ? "rnglists" : "";
    default: return "";
  }
}

template <typename Field>
Field field_at(std::string_view bytes, uint64_t offset) {
  ByteReader reader(bytes);
  reader.take(offset);
  return reader.read<Field>();
}

// Read as stored, since libdw takes some of these for offsets and checks them against a section.
uint64_t section_offset_of(Dwarf_Die& skeleton, unsigned name) {
  Dwarf_Attribute attribute;
  uint8_t size = 0;
  if (dwarf_attr(&skeleton, name, &attribute) == nullptr) return 0;
  dwarf_cu_info(skeleton.cu, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, &size);
  return ByteReader({reinterpret_cast<const char*>(attribute.valp), size}).read_word(size);
}

// Where in `lists`, a unit's part of .debug_rnglists, the attribute leads.
uint64_t offset_of_range_list(Dwarf_Attribute& attribute, std::string_view lists) try {
  Dwarf_Word value = 0;
  if (dwarf_formudata(&attribute, &value) != 0) return 0;
  if (dwarf_whatform(&attribute) != DW_FORM_rnglistx) return value;
  const bool is_wide = field_at<uint32_t>(lists, 0) == UINT32_MAX;
  return is_wide ? 20 + field_at<uint64_t>(lists, 20 + 8 * value)
                 : 12 + uint64_t{field_at<uint32_t>(lists, 12 + 4 * value)};
} catch (const Error&) {
  return 0;
}

}  // namespace

// Begun in the middle of a list, libdw takes the base address from us. An offset of 0 means no such
// thing, and a list of DWARF 4 may be there; but all of those are relative, so we add the base.
std::vector<ElfRange> PackagedUnit::ranges_of(Dwarf_Die& entry) const {
  Dwarf_Attribute attribute;
  const bool has_list = dwarf_attr(&entry, DW_AT_ranges, &attribute) != nullptr;
  ptrdiff_t at = 0;
  if (has_list && version_ >= 5) {
    at = static_cast<ptrdiff_t>(offset_of_range_list(attribute, range_lists_));
    if (at <= 0) return {};
  }
  std::vector<ElfRange> ranges;
  Dwarf_Addr base = base_address_;
  for (ElfRange range;
       (at = dwarf_ranges(&entry, at, &base, &range.start.value, &range.end.value)) > 0;) {
    const uint64_t missing = has_list && version_ < 5 && base == 0 ? base_address_ : 0;
    ranges.push_back({range.start + missing, range.end + missing});
  }
  return ranges;
}

std::unique_ptr<DwarfPackage> DwarfPackage::open(std::unique_ptr<ElfFile> elf,
                                                 const DwarfFile& skeletons) {
  std::unique_ptr<DwarfPackage> package(new DwarfPackage(std::move(elf), skeletons));
  package->sections_ = DwarfFile::open_sections(*package->elf_, kPackageSections);
  if (!package->sections_ || package->sections_->section("cu_index").empty()) return nullptr;
  return package;
}

// The index is a hash table from ids to rows, then two tables with a column for each section: the
// offsets of the units' parts, under a heading, and their sizes.
std::vector<DwarfFile::Part> DwarfPackage::parts_of_unit(uint64_t id) const {
  const std::string_view index = sections_->section("cu_index");
  const auto word_at = [&](uint64_t offset) -> uint64_t {
    return field_at<uint32_t>(index, offset);
  };
  const unsigned version = field_at<uint16_t>(index, 0);
  const uint64_t columns = word_at(4);
  const uint64_t units = word_at(8);
  const uint64_t slots = word_at(12);
  constexpr uint64_t kIds = 16;
  const uint64_t rows = kIds + 8 * slots;
  const uint64_t headings = rows + 4 * slots;
  if ((version != 2 && version != 5) || headings > index.size()) return {};

  uint64_t row = 0;
  for (uint64_t tries = 0; tries < slots && row == 0; ++tries) {
    const uint64_t slot = (id + tries * ((id >> 32) | 1)) & (slots - 1);
    if (word_at(rows + 4 * slot) == 0) break;
    if (field_at<uint64_t>(index, kIds + 8 * slot) == id) row = word_at(rows + 4 * slot);
  }
  std::vector<DwarfFile::Part> parts;
  for (uint64_t column = 0; row != 0 && column < columns; ++column) {
    const auto cell = [&](uint64_t line) {
      return word_at(headings + 4 * (line * columns + column));
    };
    const std::string_view name = section_of_column(static_cast<uint32_t>(cell(0)), version);
    if (name.empty()) continue;
    const std::string_view section = sections_->section(std::string(name) + ".dwo");
    parts.push_back({name, bytes_from(section, cell(row)).substr(0, cell(units + row))});
  }
  return parts;
}

// Each section is cut so that the unit's offsets into it need no base.
std::unique_ptr<PackagedUnit> DwarfPackage::unit_for(Dwarf_Die& skeleton) const try {
  auto unit = std::make_unique<PackagedUnit>();
  uint64_t id = 0;
  dwarf_cu_info(skeleton.cu, &unit->version_, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  std::vector<DwarfFile::Part> parts = parts_of_unit(id);
  if (parts.empty() || elf_->has_changed()) return nullptr;
  for (const DwarfFile::Part& part : parts) {
    if (part.suffix == "rnglists") unit->range_lists_ = part.bytes;
  }
  const unsigned addresses = unit->version_ >= 5 ? DW_AT_addr_base : DW_AT_GNU_addr_base;
  parts.push_back({"str", sections_->section("str.dwo")});
  parts.push_back(
      {"addr", bytes_from(skeletons_.section("addr"), section_offset_of(skeleton, addresses))});
  if (unit->version_ < 5) {
    parts.push_back({"ranges", bytes_from(skeletons_.section("ranges"),
                                          section_offset_of(skeleton, DW_AT_GNU_ranges_base))});
  }
  if (dwarf_lowpc(&skeleton, &unit->base_address_) != 0) unit->base_address_ = 0;
  unit->file_ = DwarfFile::assemble(*elf_, std::move(parts));
  Dwarf_CU* first = nullptr;
  if (!unit->file_ || dwarf_get_units(unit->file_->handle(), nullptr, &first, nullptr, nullptr,
                                      &unit->root, nullptr) != 0) {
    return nullptr;
  }
  return unit->root.addr != nullptr ? std::move(unit) : nullptr;
} catch (const Error&) {
  return nullptr;
}

}  // namespace sprof
