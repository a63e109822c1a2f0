#include "symbols/dwarf/debug_unit.hpp"

#include <dwarf.h>

#include "symbols/dwarf/entries.hpp"
#include "symbols/dwarf/source_names.hpp"
#include "symbols/names.hpp"

namespace sprof {
namespace {

constexpr unsigned kCallDiscriminator = 0x2136;  // DW_AT_GNU_discriminator, which dwarf.h lacks.

// Linkers move discarded code to address 0, 1 or -1, or just above 0.
bool is_live(ElfRange range, const ElfFile& code) {
  const ElfSection* section = code.code_section_at(range.start);
  return section != nullptr && range.start < range.end && !section->is_plt();
}

template <typename Key>
std::vector<std::string> names_under(const std::multimap<Key, std::string>& names, Key key) {
  std::vector<std::string> found;
  for (auto [each, end] = names.equal_range(key); each != end; ++each)
    found.push_back(each->second);
  return found;
}

size_t row_at(const LineSequence& sequence, ElfAddress address) {
  const auto after =
      std::partition_point(sequence.rows.begin() + 1, sequence.rows.end(),
                           [&](const LineRow& row) { return row.address <= address; });
  return static_cast<size_t>(after - sequence.rows.begin()) - 1;
}

std::string linkage_name_of(Dwarf_Die& entry) {
  const std::string name = text_of(entry, DW_AT_linkage_name);
  return name.empty() ? text_of(entry, DW_AT_MIPS_linkage_name) : name;
}

bool is_cpp(Dwarf_Die& entry) {
  const int language = language_of(entry);
  return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_11 ||
         language == DW_LANG_C_plus_plus_14;
}

}  // namespace

std::vector<ElfRange> live_ranges(Dwarf_Die& entry, const ElfFile& code) {
  std::vector<ElfRange> ranges;
  Dwarf_Addr base = 0;
  ElfRange range;
  for (ptrdiff_t at = 0;
       (at = dwarf_ranges(&entry, at, &base, &range.start.value, &range.end.value)) > 0;) {
    if (is_live(range, code)) ranges.push_back(range);
  }
  return ranges;
}

DebugUnit::DebugUnit(Dwarf_Die root, const LineSections& sections, const ElfFile& code,
                     std::unique_ptr<PackagedUnit> packaged)
    : root_(root),
      skeleton_(root),
      sections_(sections),
      code_(code),
      packaged_(std::move(packaged)),
      lines_(read_lines(false)) {
  for (const LineSequence& sequence : lines_.sequences) sequences_.add(sequence.range, &sequence);
  sequences_.seal();

  if (packaged_) {
    root_ = packaged_->root;
    return;
  }
  // With -gsplit-dwarf the entries are in a .dwo file, which libdw opens now.
  uint8_t type = 0;
  Dwarf_Die split{};
  dwarf_cu_info(root.cu, nullptr, &type, nullptr, &split, nullptr, nullptr, nullptr);
  if (type == DW_UT_skeleton && split.addr != nullptr) root_ = split;
  lacks_entries_ = type == DW_UT_skeleton && split.addr == nullptr;
}

LineProgram DebugUnit::read_lines(bool with_discriminators) {
  if (dwarf_hasattr(&skeleton_, DW_AT_stmt_list) == 0) return {};
  LineProgram lines =
      read_line_program(sections_, number_of(skeleton_, DW_AT_stmt_list).value_or(UINT64_MAX),
                        text_of(skeleton_, DW_AT_comp_dir), with_discriminators);
  std::erase_if(lines.sequences, [&](const LineSequence& s) { return !is_live(s.range, code_); });
  return lines;
}

std::vector<ElfRange> DebugUnit::ranges_of(Dwarf_Die& entry) const {
  if (!packaged_) return live_ranges(entry, code_);
  std::vector<ElfRange> ranges = packaged_->ranges_of(entry);
  std::erase_if(ranges, [&](ElfRange range) { return !is_live(range, code_); });
  return ranges;
}

// The assembler describes every name of a function as a function.
bool DebugUnit::is_assembly() {
  return dwarf_srclang(&root_) == DW_LANG_Mips_Assembler;
}

void DebugUnit::read_definitions(Dwarf_Die& parent, unsigned depth) {
  if (depth == kDeepestEntry) return;
  for_each_child(parent, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_namespace) read_definitions(child, depth + 1);
    if (tag != DW_TAG_subprogram || dwarf_hasattr(&child, DW_AT_declaration) != 0 ||
        dwarf_hasattr(&child, DW_AT_inline) != 0) {
      return;
    }
    std::string name = text_of(child, DW_AT_linkage_name);
    if (name.empty()) name = text_of(child, DW_AT_name);
    if (name.empty()) return;
    const std::vector<ElfRange> ranges = ranges_of(child);
    defined_names_->insert(name);
    Dwarf_Addr low = 0;
    Dwarf_Addr high = 0;
    if (ranges.empty() && dwarf_lowpc(&child, &low) == 0 && dwarf_highpc(&child, &high) == 0) {
      discarded_.emplace(high - low, name);
    }
    definitions_.emplace(ranges.empty() ? ElfAddress() : ranges[0].start, name);
  });
}

const std::set<std::string>& DebugUnit::defined_names() {
  if (!defined_names_) {
    defined_names_.emplace();
    read_definitions(root_, 0);
  }
  return *defined_names_;
}

std::vector<std::string> DebugUnit::definitions_at(ElfAddress entry) {
  defined_names();
  return names_under(definitions_, entry);
}

std::vector<std::string> DebugUnit::discarded_of_size(uint64_t size) {
  defined_names();
  return names_under(discarded_, size);
}

void DebugUnit::add_scope(Dwarf_Die& entry, RangeIndex<Scope*>& index) {
  const std::vector<ElfRange> ranges = ranges_of(entry);
  if (!ranges.empty()) scopes_.push_back({entry});
  for (const ElfRange range : ranges) index.add(range, &scopes_.back());
}

void DebugUnit::index_functions(Dwarf_Die& parent, Search search, unsigned depth) {
  if (depth == kDeepestEntry) return;
  for_each_child(parent, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) add_scope(child, functions_);
    if (tag == DW_TAG_namespace || tag == DW_TAG_module ||
        (search == Search::Everywhere && tag != DW_TAG_inlined_subroutine)) {
      index_functions(child, search, depth + 1);
    }
  });
}

void DebugUnit::index_inlined_calls(Dwarf_Die& parent, RangeIndex<Scope*>& index, unsigned depth) {
  if (depth == kDeepestEntry) return;
  for_each_child(parent, [&](Dwarf_Die& child) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_inlined_subroutine) add_scope(child, index);
    if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
      index_inlined_calls(child, index, depth + 1);
    }
  });
}

// Most of a unit describes types, and few functions are defined inside one: look there last.
DebugUnit::Scope* DebugUnit::function_at(ElfAddress address) {
  while (true) {
    if (Scope* const* found = functions_.find(address)) return *found;
    if (searched_ == Search::Everywhere) return nullptr;
    const Search search = searched_ ? Search::Everywhere : Search::Namespaces;
    searched_ = search;
    index_functions(root_, search, 0);
    functions_.seal();
  }
}

std::vector<DebugUnit::Scope*> DebugUnit::scopes_at(ElfAddress address) {
  std::vector<Scope*> scopes;
  for (Scope* scope = function_at(address); scope != nullptr;) {
    scopes.push_back(scope);
    if (!scope->inlined_calls) {
      scope->inlined_calls = std::make_unique<RangeIndex<Scope*>>();
      index_inlined_calls(scope->entry, *scope->inlined_calls, 0);
      scope->inlined_calls->seal();
    }
    Scope* const* inner = scope->inlined_calls->find(address);
    scope = inner != nullptr ? *inner : nullptr;
  }
  return scopes;
}

// gcc gives no linkage name to what is private to a unit, which includes every lambda.
std::string DebugUnit::qualified_name(Dwarf_Die entry) {
  std::string name = text_of(entry, DW_AT_name);
  Dwarf_Die declaration = declaration_of(entry);
  if (name.empty() || !(is_cpp(root_) || is_cpp(declaration)) ||
      dwarf_hasattr(&declaration, DW_AT_external) != 0) {
    return name;
  }
  const auto [known, is_new] = qualifiers_.try_emplace(declaration.addr);
  if (!is_new) return known->second + name;
  for (Dwarf_Die& ancestor : ancestors_of(declaration)) {
    const int tag = dwarf_tag(&ancestor);
    if (tag == DW_TAG_lexical_block) continue;
    std::string part = text_of(ancestor, DW_AT_name);
    if (part.empty() && tag == DW_TAG_namespace) part = "(anonymous namespace)";
    if (part.empty()) part = name.starts_with("operator()") ? "{lambda}" : "{unnamed type}";
    known->second.append(part).append("::");
  }
  return known->second + name;
}

std::string DebugUnit::file_numbered(uint64_t number) const {
  return number < lines_.files.size() ? lines_.files[number] : "";
}

// After link-time optimisation or dwz, the declaration is in another unit, with other numbers.
std::string DebugUnit::declaring_file(Dwarf_Die& entry) const {
  Dwarf_Attribute attribute;
  if (dwarf_attr_integrate(&entry, DW_AT_decl_file, &attribute) == nullptr) return "";
  if (attribute.cu != root_.cu) return "";
  return file_numbered(number_of(entry, DW_AT_decl_file).value_or(UINT64_MAX));
}

const SourceFrame& DebugUnit::names_of(Scope& scope) {
  if (scope.names) return *scope.names;
  SourceFrame& names = *(scope.names = std::make_unique<SourceFrame>());
  names.system_name = linkage_name_of(scope.entry);
  names.name = readable_name(names.system_name);
  if (names.name == names.system_name) {
    // A C function's linkage name is an alias such as __GI_memcpy. Symbols name real functions.
    const bool is_inlined = dwarf_tag(&scope.entry) == DW_TAG_inlined_subroutine;
    names.name = is_inlined ? qualified_name(scope.entry) : text_of(scope.entry, DW_AT_name);
    names.system_name = names.name;
  }
  names.start_line = static_cast<uint32_t>(number_of(scope.entry, DW_AT_decl_line).value_or(0));
  names.line = names.start_line;
  names.file = declaring_file(scope.entry);
  return names;
}

void DebugUnit::add_source_name(Scope& scope, SourceFrame& frame) {
  if (!scope.source_name)
    scope.source_name = std::make_unique<std::string>(source_name_of(scope.entry));
  frame.source_name = *scope.source_name;
  if (frame.source_name.empty()) return;
  std::string symbol = text_of(scope.entry, DW_AT_linkage_name);
  if (!symbol.empty()) frame.system_name = std::move(symbol);
}

ElfAddress DebugUnit::entry_of(Scope& scope) const {
  ElfAddress entry;
  if (dwarf_entrypc(&scope.entry, &entry.value) == 0) return entry;
  return ranges_of(scope.entry).at(0).start;
}

std::string DebugUnit::compiler() {
  return text_of(root_, DW_AT_producer);
}

std::vector<SourceFrame> DebugUnit::describe(ElfAddress address) {
  std::string file;
  uint32_t line = 0;
  if (const LineSequence* const* sequence = sequences_.find(address)) {
    const LineRow& row = (*sequence)->rows[row_at(**sequence, address)];
    file = file_numbered(row.file);
    line = row.line;
  }
  std::vector<SourceFrame> frames;
  const std::vector<Scope*> scopes = scopes_at(address);
  for (size_t depth = scopes.size(); depth-- > 0;) {
    Dwarf_Die& entry = scopes[depth]->entry;
    SourceFrame& frame = frames.emplace_back(names_of(*scopes[depth]));
    add_source_name(*scopes[depth], frame);
    frame.file =
        std::exchange(file, file_numbered(number_of(entry, DW_AT_call_file).value_or(UINT64_MAX)));
    frame.line = std::exchange(line, number_of(entry, DW_AT_call_line).value_or(0));
  }
  if (frames.empty()) frames.push_back({"", "", file, line});
  return frames;
}

std::vector<CompilerPosition> DebugUnit::compiler_positions_at(ElfAddress address) {
  const LineSequence* const* sequence = sequences_.find(address);
  if (sequence == nullptr) return {};
  // Nothing else needs discriminators, and they would add a quarter to the table's memory.
  if ((*sequence)->discriminators.empty()) {
    LineProgram again = read_lines(true);
    for (size_t index = 0; index < lines_.sequences.size(); ++index) {
      lines_.sequences[index].discriminators = std::move(again.sequences.at(index).discriminators);
    }
  }
  const size_t row = row_at(**sequence, address);
  uint64_t line = (*sequence)->rows[row].line;
  uint64_t discriminator = (*sequence)->discriminators.at(row);
  const std::vector<Scope*> scopes = scopes_at(address);
  std::vector<CompilerPosition> positions(scopes.size());
  for (size_t depth = scopes.size(); depth-- > 0;) {
    Dwarf_Die& entry = scopes[depth]->entry;
    std::string name = linkage_name_of(entry);
    if (name.empty()) name = text_of(entry, DW_AT_name);
    positions[depth] = {std::move(name),
                        static_cast<uint16_t>(line - number_of(entry, DW_AT_decl_line).value_or(0)),
                        static_cast<uint32_t>(discriminator), line != 0};
    line = number_of(entry, DW_AT_call_line).value_or(0);
    discriminator = number_of(entry, kCallDiscriminator).value_or(0);
  }
  return positions;
}

}  // namespace sprof
