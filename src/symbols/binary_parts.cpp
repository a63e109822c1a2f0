#include "symbols/binary_parts.hpp"

#include <array>

namespace sprof {
namespace {

bool has_dwarf(const ElfFile& elf) {
  return elf.debug_section("info") != nullptr && elf.debug_section("line") != nullptr;
}

}  // namespace

Binary::Parts::Parts(std::unique_ptr<ElfFile> file, std::string its_path, DebugSearch its_search)
    : elf(std::move(file)), path(std::move(its_path)), search(std::move(its_search)) {
  for (const GElf_Phdr& header : elf->program_headers()) {
    if (header.p_type != PT_LOAD) continue;
    const ElfAddress start(header.p_vaddr);
    segments.push_back(
        {{start, start + header.p_memsz}, header.p_offset, (header.p_flags & PF_X) != 0});
  }
  for (std::string& name : elf->dynamic_strings(DT_SONAME)) soname = std::move(name);
  const std::vector<uint64_t> flags = elf->dynamic_values(DT_FLAGS_1);
  // libc.so names an interpreter too, and older linkers do not mark a PIE.
  is_program = elf->header().e_type == ET_EXEC || (!flags.empty() && (flags[0] & DF_1_PIE) != 0) ||
               (elf->program_header(PT_INTERP) != nullptr && soname.empty());
}

const DebugFile& Binary::Parts::debug_file() {
  return debug_file_.get([&] {
    const bool is_whole = has_dwarf(*elf) && elf->section(".symtab") != nullptr;
    if (is_whole && !elf->has_changed()) return DebugFile();
    DebugFile found = find_debug_file(*elf, path, search);
    if (!found.problem.empty()) problems.insert(found.problem);
    return found;
  });
}

std::vector<ElfSymbol> Binary::Parts::symbols() {
  if (!elf->tables_are_intact()) return {};
  std::vector<ElfSymbol> all = read_symbols(*elf, ".symtab");
  if (all.empty() && debug_file().elf) all = read_symbols(*debug_file().elf, ".symtab");
  if (all.empty()) {
    const auto& mini = mini_debug_info_.get([&] { return read_mini_debug_info(*elf); });
    if (mini) {
      all = read_symbols(*mini, ".symtab");
    } else if (elf->section(".gnu_debugdata") != nullptr) {
      problems.insert("its .gnu_debugdata is damaged, or memory ran out");
    }
  }
  if (all.empty() && !elf->has_changed()) all = go_table().symbols();
  const std::vector<ElfSymbol> exported = read_symbols(*elf, ".dynsym");
  all.insert(all.end(), exported.begin(), exported.end());
  return all;
}

GoTable& Binary::Parts::go_table() {
  return go_table_.get([&] { return GoTable(*elf); });
}

MergedFunctions& Binary::Parts::merged(const std::vector<FunctionSymbol>& table) {
  return merged_.get([&] { return MergedFunctions(*elf, table); });
}

DebugUnit* Binary::Parts::unit_at(ElfAddress address) {
  DebugInfo* info = debug_info();
  return info != nullptr ? info->unit_at(address) : nullptr;
}

std::vector<SourceFrame> Binary::Parts::source_frames(DebugInfo* info, ElfAddress address) {
  if (DebugUnit* unit = info != nullptr ? info->unit_at(address) : nullptr) {
    return unit->describe(address);
  }
  if (go_table().is_empty() || elf->has_changed()) return std::vector<SourceFrame>(1);
  return go_table().describe(address);
}

const ElfFile* Binary::Parts::dwarf_holder() {
  if (has_dwarf(*elf) && !elf->has_changed()) return elf.get();
  const ElfFile* separate = debug_file().elf.get();
  return separate != nullptr && has_dwarf(*separate) ? separate : nullptr;
}

DebugInfo* Binary::Parts::debug_info() {
  const auto& info = debug_info_.get([&]() -> std::unique_ptr<DebugInfo> {
    debug_info_holder_ = dwarf_holder();
    if (debug_info_holder_ == nullptr) return nullptr;
    const bool is_own = debug_info_holder_ == elf.get();
    auto opened = DebugInfo::open(*elf, path, *debug_info_holder_,
                                  is_own ? path : debug_file().path, search, problems);
    if (!opened) problems.insert("its debug data is damaged, or memory ran out");
    return opened;
  });
  return info && !debug_info_holder_->has_changed() ? info.get() : nullptr;
}

Dwarf_CFI* Binary::Parts::eh_frame() {
  if (!elf->tables_are_intact()) return nullptr;
  return eh_frame_.get([&] { return OwnedCfi(dwarf_getcfi_elf(elf->handle())); }).get();
}

Dwarf_CFI* Binary::Parts::debug_frame() {
  if (elf->has_changed()) return nullptr;
  const auto& file = debug_frame_.get([&]() -> std::unique_ptr<DwarfFile> {
    constexpr std::array<std::string_view, 1> kSections = {"frame"};
    const ElfFile* holder = elf->debug_section("frame") ? elf.get() : debug_file().elf.get();
    if (holder == nullptr || holder->debug_section("frame") == nullptr) return nullptr;
    return DwarfFile::open(*holder, kSections);
  });
  return file ? dwarf_getcfi(file->handle()) : nullptr;
}

}  // namespace sprof
