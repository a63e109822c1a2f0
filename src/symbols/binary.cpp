#include "symbols/binary.hpp"

#include <algorithm>
#include <utility>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "symbols/binary_parts.hpp"
#include "symbols/dwarf/line_table_reader.hpp"
#include "symbols/function_table.hpp"
#include "symbols/loaded_image.hpp"
#include "symbols/names.hpp"
#include "symbols/range_index.hpp"
#include "symbols/relocations.hpp"

namespace sprof {
namespace {

ElfRange span_of(const std::vector<Segment>& segments, bool only_executable) {
  ElfRange span{ElfAddress(UINT64_MAX), ElfAddress()};
  for (const Segment& segment : segments) {
    if (only_executable && !segment.executable) continue;
    span = {std::min(span.start, segment.range.start), std::max(span.end, segment.range.end)};
  }
  return span.start < span.end ? span : ElfRange{};
}

}  // namespace

std::shared_ptr<Binary> Binary::open(FileDescriptor file, std::string path, DebugSearch search) {
  std::unique_ptr<ElfFile> elf = ElfFile::from_mapping(MappedFile::map(file.get(), path));
  if (!elf) return nullptr;
  return std::shared_ptr<Binary>(
      new Binary(std::make_unique<Parts>(std::move(elf), std::move(path), std::move(search))));
}

std::shared_ptr<Binary> Binary::from_image(std::string_view image, std::string name) {
  std::unique_ptr<ElfFile> elf = ElfFile::from_image(image);
  if (!elf) return nullptr;
  return std::shared_ptr<Binary>(
      new Binary(std::make_unique<Parts>(std::move(elf), std::move(name), DebugSearch())));
}

std::shared_ptr<Binary> Binary::from_loaded_image(std::string image, LoadBias bias,
                                                  std::string path, DebugSearch search) {
  restore_file_headers(image, bias);
  std::unique_ptr<ElfFile> elf = ElfFile::from_image(image);
  if (!elf) return nullptr;
  auto parts = std::make_unique<Parts>(std::move(elf), std::move(path), std::move(search));
  parts->is_loaded_image = true;
  return std::shared_ptr<Binary>(new Binary(std::move(parts)));
}

Binary::Binary(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Binary::~Binary() = default;

const std::string& Binary::path() const {
  return parts_->path;
}

unsigned Binary::word_size() const {
  return parts_->elf->word_size();
}

const std::string& Binary::build_id() const {
  return parts_->elf->build_id();
}

const std::string& Binary::soname() const {
  return parts_->soname;
}

bool Binary::is_program() const {
  return parts_->is_program;
}

// Loaders export these for debuggers, and need no other library.
bool Binary::is_loader() const {
  return parts_->is_loader.get([&] {
    if (is_program() || !needed_libraries().empty()) return false;
    return std::ranges::any_of(read_symbols(*parts_->elf, ".dynsym"), [](const ElfSymbol& symbol) {
      return symbol.is_defined && (symbol.name == "_dl_debug_state" || symbol.name == "_r_debug");
    });
  });
}

bool Binary::is_loaded_image() const {
  return parts_->is_loaded_image;
}

ElfAddress Binary::entry_point() const {
  return ElfAddress(parts_->elf->header().e_entry);
}

const std::vector<Segment>& Binary::segments() const {
  return parts_->segments;
}

ElfRange Binary::span() const {
  return span_of(segments(), false);
}

ElfRange Binary::code_span() const {
  return span_of(segments(), true);
}

std::vector<std::string> Binary::needed_libraries() const {
  return parts_->elf->dynamic_strings(DT_NEEDED);
}

std::vector<std::string> Binary::library_paths() const {
  std::vector<std::string> paths = parts_->elf->dynamic_strings(DT_RUNPATH);
  return paths.empty() ? parts_->elf->dynamic_strings(DT_RPATH) : paths;
}

// lld and mold let segments share a page of the file, so the executable ones are asked first.
std::optional<LoadBias> Binary::bias_of_mapping(RuntimeAddress start, uint64_t file_offset) const {
  for (const bool executable : {true, false}) {
    for (const Segment& segment : segments()) {
      if (segment.executable != executable || file_offset < page_start(segment.file_offset) ||
          file_offset >= segment.file_offset + segment.range.size()) {
        continue;
      }
      return LoadBias{start.value -
                      (segment.range.start.value + file_offset - segment.file_offset)};
    }
  }
  return std::nullopt;
}

std::span<const uint8_t> Binary::bytes_at(ElfAddress address) const {
  const std::string_view bytes = parts_->elf->bytes_at(address);
  return {reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

std::optional<ElfAddress> Binary::pointer_at(ElfAddress slot) {
  const auto& pointers =
      parts_->pointers.get([&] { return read_relocated_pointers(*parts_->elf); });
  if (const auto found = pointers.find(slot); found != pointers.end()) return found->second;
  // Packed relocations and fixed addresses leave it in the word itself.
  ByteReader stored(parts_->elf->bytes_at(slot));
  const ElfAddress address(stored.remaining() >= word_size() ? stored.read_word(word_size()) : 0);
  return address.value != 0 ? std::optional(address) : std::nullopt;
}

const std::vector<FunctionSymbol>& Binary::functions() {
  return parts_->functions.get([&] {
    const ElfFile& elf = *parts_->elf;
    std::vector<FunctionSymbol> table;
    if (parts_->functions_ahead) table = parts_->functions_ahead->take();
    if (!table.empty()) return table;
    if (elf.tables_are_intact()) {
      table = build_function_table(elf, parts_->symbols(), frame_ranges(), file_name(path()));
    }
    if (!elf.tables_are_intact()) table.clear();
    return table;
  });
}

const FunctionSymbol* Binary::function_at(ElfAddress address) {
  return find_function(functions(), address);
}

std::vector<ElfSymbol> Binary::symbols() {
  return parts_->symbols();
}

std::optional<ElfAddress> Binary::find_symbol(const std::string& name) {
  std::optional<ElfAddress> found;
  for (const ElfSymbol& symbol : parts_->symbols()) {
    if (!symbol.is_defined || symbol.name != name) continue;
    if (!symbol.is_local && !symbol.is_old_version) return symbol.address;
    if (!found) found = symbol.address;
  }
  return found;
}

std::optional<ElfRange> Binary::find_export(std::string_view name) const {
  for (const ElfSymbol& symbol : read_symbols(*parts_->elf, ".dynsym")) {
    if (symbol.is_defined && symbol.name == name) {
      return ElfRange{symbol.address, symbol.address + symbol.size};
    }
  }
  return std::nullopt;
}

bool Binary::imports_symbol(const std::string& name) {
  const std::vector<ElfSymbol> symbols = read_symbols(*parts_->elf, ".dynsym");
  return std::any_of(symbols.begin(), symbols.end(), [&](const ElfSymbol& symbol) {
    return !symbol.is_defined && symbol.name == name;
  });
}

std::vector<std::string> Binary::discarded_twins(const FunctionSymbol& function) {
  return parts_->merged(functions()).discarded_twins(function, parts_->debug_info());
}

const FunctionSymbol* Binary::merged_into(const FunctionSymbol& function) {
  MergedFunctions& merged = parts_->merged(functions());
  const FunctionSymbol* target = merged.jump_target(function);
  if (target == nullptr) return nullptr;
  return MergedFunctions::is_stand_in(function, *target, parts_->debug_info()) ? target : nullptr;
}

const std::vector<ElfRange>& Binary::inferred_functions(std::vector<ElfRange> (*infer)(Binary&)) {
  if (!parts_->inferred_functions) parts_->inferred_functions = infer(*this);
  return *parts_->inferred_functions;
}

std::vector<ElfRange> Binary::code_outside_functions() {
  return find_gaps(*parts_->elf, functions(), has_symbol_table());
}

bool Binary::may_hide_neighbours(const FunctionSymbol& function) {
  return function.is_size_guessed && !has_symbol_table();
}

std::vector<SourceFrame> Binary::describe(ElfAddress address, NameDetail detail) {
  const FunctionSymbol* function = function_at(address);
  const auto& inferred = parts_->inferred_functions;
  const ElfRange* guess = inferred ? find_range(*inferred, address) : nullptr;
  if (function != nullptr && guess != nullptr && guess->start > function->range.start) {
    function = nullptr;
  }
  if (function != nullptr && parts_->preferred_names.contains(function->range.start)) {
    function = parts_->preferred_names[function->range.start];
  }
  const bool has_detail = detail == NameDetail::LinesAndInlines;
  DebugInfo* info = has_detail ? parts_->debug_info() : nullptr;  // Each call costs a stat.
  std::vector<SourceFrame> frames =
      has_detail ? parts_->source_frames(info, address) : std::vector<SourceFrame>(1);
  // Inlined calls have no names when the file that dwz moved them to is missing.
  frames.erase(std::remove_if(frames.begin(), frames.end() - 1,
                              [](const SourceFrame& frame) { return frame.name.empty(); }),
               frames.end() - 1);

  SourceFrame& outer = frames.back();
  if (function == nullptr) {
    outer.function_start = guess != nullptr ? guess->start : address;
    if (outer.name.empty()) {
      outer.name = outer.system_name = name_by_address(file_name(path()), outer.function_start);
    }
    return frames;
  }
  outer.function_start = function->original;
  if (!function->is_unnamed) {
    MergedFunctions& merged = parts_->merged(functions());
    const std::string& merged_name = merged.name_of(*function, info);
    outer.is_merged = !merged_name.empty();
    merged.settle_source_name(*function, outer);
    outer.system_name = function->name;
    outer.name = outer.is_merged ? merged_name : readable_name(function->name);
  } else if (outer.name.empty()) {
    outer.name = outer.system_name = function->name;
  }
  return frames;
}

std::vector<CompilerPosition> Binary::compiler_positions_at(ElfAddress address) {
  DebugUnit* unit = parts_->unit_at(address);
  return unit != nullptr ? unit->compiler_positions_at(address) : std::vector<CompilerPosition>();
}

std::string Binary::compiler_at(ElfAddress address) {
  DebugUnit* unit = parts_->unit_at(address);
  return unit != nullptr ? unit->compiler() : "";
}

bool Binary::may_be_fortran_at(ElfAddress address) {
  DebugInfo* info = parts_->debug_info();
  return info != nullptr && info->may_be_fortran_at(address);
}

void Binary::prefer_name(const FunctionSymbol& alias) {
  parts_->preferred_names[alias.range.start] = &alias;
}

std::vector<std::string> Binary::problems() const {
  return {parts_->problems.begin(), parts_->problems.end()};
}

bool Binary::has_symbol_table() {
  const ElfFile& elf = *parts_->elf;
  return elf.section(".symtab") != nullptr || elf.section(".gnu_debugdata") != nullptr || is_go() ||
         parts_->debug_file().elf != nullptr;
}

bool Binary::has_line_table() {
  return parts_->dwarf_holder() != nullptr;
}

LineTable Binary::line_table(const SourceFilter& is_wanted) {
  DebugInfo* info = parts_->debug_info();
  return info != nullptr ? read_line_table(*info, *this, is_wanted) : LineTable();
}

std::vector<std::string> Binary::debug_file_candidates() const {
  return sprof::debug_file_candidates(*parts_->elf, path());
}

std::optional<CfiRow> Binary::cfi_row_at(ElfAddress address) {
  std::optional<CfiRow> row = read_cfi_row(parts_->eh_frame(), address);
  return row ? row : read_cfi_row(parts_->debug_frame(), address);
}

const std::vector<ElfRange>& Binary::frame_ranges() {
  return parts_->frame_ranges.get([&] {
    const ElfFile& elf = *parts_->elf;
    return elf.tables_are_intact() ? read_frame_ranges(elf) : std::vector<ElfRange>();
  });
}

std::optional<ElfAddress> Binary::frame_index() const {
  const GElf_Phdr* header = parts_->elf->program_header(PT_GNU_EH_FRAME);
  return header != nullptr ? std::optional(ElfAddress(header->p_vaddr)) : std::nullopt;
}

bool Binary::is_in_plt(ElfAddress address) const {
  const ElfSection* section = parts_->elf->code_section_at(address);
  return section != nullptr && section->is_plt();
}

bool Binary::is_in_got(ElfAddress address) const {
  const ElfSection* got = parts_->elf->section(".got");
  return got != nullptr && got->range().contains(address);
}

bool Binary::is_go() const {
  return has_section(".go.buildinfo");
}

bool Binary::has_section(const std::string& name) const {
  return parts_->elf->section(name) != nullptr;
}

std::optional<ElfRange> Binary::section_range(std::string_view name) const {
  const ElfSection* section = parts_->elf->section(name);
  return section != nullptr ? std::optional(section->range()) : std::nullopt;
}

bool Binary::has_text_relocations() const {
  const std::vector<uint64_t> flags = parts_->elf->dynamic_values(DT_FLAGS);
  return (!flags.empty() && (flags[0] & DF_TEXTREL) != 0) ||
         !parts_->elf->dynamic_values(DT_TEXTREL).empty();
}

std::span<const ElfAddress> Binary::landing_pads(ElfRange range) {
  const auto& all = parts_->landing_pads.get([&] { return read_landing_pads(*parts_->elf); });
  return {std::lower_bound(all.begin(), all.end(), range.start),
          std::lower_bound(all.begin(), all.end(), range.end)};
}

void Binary::preserve_names() {
  if (!std::exchange(parts_->tried_to_preserve, true)) parts_->elf->pin_tables();
}

// Only a build id shows that the path still names this file, and a fork must not await a download.
void Binary::read_functions_ahead() {
  if (!parts_->tried_to_preserve || parts_->functions.is_made()) return;
  if (parts_->functions_ahead) {
    if (parts_->functions_ahead->is_ready()) functions();
  } else if (!build_id().empty() && !is_loaded_image() && !parts_->search.use_debuginfod) {
    parts_->functions_ahead.emplace(path(), build_id(), parts_->search);
  }
}

bool Binary::was_overwritten() const {
  return parts_->elf->has_changed();
}

}  // namespace sprof
