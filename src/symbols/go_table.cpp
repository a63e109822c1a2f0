#include "symbols/go_table.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "symbols/dwarf/leb128.hpp"

namespace sprof {
namespace {

constexpr uint32_t kNoGoData = UINT32_MAX;

uint32_t element_of(std::string_view array, uint64_t index) {
  return ByteReader(bytes_from(array, index * sizeof(uint32_t))).read<uint32_t>();
}

}  // namespace

// What is needed of the runtime's _func. Tables are offsets into `value_tables_`; zero is none.
struct GoTable::Function {
  ElfRange range;
  uint32_t name = 0;
  uint32_t file_table = 0;
  uint32_t line_table = 0;
  uint32_t first_file = 0;
  uint32_t start_line = 0;
  uint32_t inlined_call_table = 0;
  uint32_t inlined_calls = kNoGoData;  // An offset from `function_data_`.
};

GoTable::GoTable(const ElfFile& elf) : elf_(elf) {
  const auto section = std::ranges::find_if(
      elf.sections(), [](const ElfSection& each) { return each.name.ends_with(".gopclntab"); });
  try {
    if (section != elf.sections().end()) read_header(*section);
  } catch (const Error&) {
    function_count_ = 0;
  }
}

void GoTable::read_header(const ElfSection& section) {
  constexpr uint32_t kGo118 = 0xfffffff0;
  constexpr uint32_t kGo120 = 0xfffffff1;
  ByteReader header(section.bytes);
  const auto magic = header.read<uint32_t>();
  if (magic != kGo118 && magic != kGo120) return;
  is_since_1_20_ = magic == kGo120;
  address_ = section.range().start;
  header.take(4);
  const unsigned word = elf_.word_size();
  const uint64_t count = header.read_word(word);
  header.take(word);
  text_ = ElfAddress(header.read_word(word));
  names_offset_ = header.read_word(word);
  names_ = bytes_from(section.bytes, names_offset_);
  for (std::string_view* part : {&unit_files_, &file_names_, &value_tables_, &functions_}) {
    *part = bytes_from(section.bytes, header.read_word(word));
  }
  const bool index_fits = count < functions_.size() / (2 * sizeof(uint32_t));
  if (index_fits && elf_.code_section_at(text_) != nullptr) function_count_ = count;
}

// The index is pairs of a function's start and the offset of its record, then the last one's end.
ElfRange GoTable::range_of(size_t index) const {
  return {text_ + element_of(functions_, 2 * index), text_ + element_of(functions_, 2 * index + 2)};
}

GoTable::Function GoTable::function_numbered(size_t index) const {
  constexpr uint32_t kInlinedCallTable = 2;  // The runtime's PCDATA_InlTreeIndex,
  constexpr uint32_t kInlinedCalls = 3;      // and FUNCDATA_InlTree.
  const std::string_view record = bytes_from(functions_, element_of(functions_, 2 * index + 1));
  const auto field = [&](uint64_t number) { return element_of(record, number); };
  Function function{range_of(index), field(1), field(5), field(6), field(8)};
  if (is_since_1_20_) function.start_line = field(9);
  const uint64_t first_table = is_since_1_20_ ? 11 : 10;
  const uint32_t table_count = field(7);
  const uint32_t data_count = field(first_table - 1) >> 24;
  if (table_count > kInlinedCallTable && data_count > kInlinedCalls) {
    function.inlined_call_table = field(first_table + kInlinedCallTable);
    function.inlined_calls = field(first_table + table_count + kInlinedCalls);
  }
  return function;
}

std::vector<ElfSymbol> GoTable::symbols() const try {
  std::vector<ElfSymbol> symbols;
  for (size_t index = 0; index < function_count_; ++index) {
    const Function function = function_numbered(index);
    symbols.push_back({string_at(names_, function.name), function.range.start,
                       function.range.size(), 0, STT_FUNC});
  }
  return symbols;
} catch (const Error&) {
  return {};
}

// A table is pairs of a change of the value, zigzag-encoded, and the bytes of code that it holds
// for. Negative where there is no value.
int64_t GoTable::value_at(const Function& function, uint32_t table, ElfAddress address) const {
  if (table == 0) return -1;
  ByteReader reader(bytes_from(value_tables_, table));
  int64_t value = -1;
  for (ElfAddress end = function.range.start; end <= address;) {
    const auto change = static_cast<uint32_t>(read_uleb(reader));
    if (change == 0 && end != function.range.start) return -1;
    value += (change & 1) != 0 ? ~int64_t{change >> 1} : int64_t{change >> 1};
    end = end + read_uleb(reader);
  }
  return value;
}

SourceFrame GoTable::position_at(const Function& function, ElfAddress address) const {
  const int64_t file = value_at(function, function.file_table, address);
  const int64_t line = value_at(function, function.line_table, address);
  if (file < 0 || line < 0) return {};
  const uint32_t name = element_of(unit_files_, function.first_file + static_cast<uint64_t>(file));
  return {.file = std::string(string_at(file_names_, name)), .line = static_cast<uint32_t>(line)};
}

// Only the runtime's moduledata says where that is. It begins with pointers to our header and
// names.
ElfAddress GoTable::find_function_data() const {
  const unsigned word = elf_.word_size();
  const size_t field = is_since_1_20_ ? 40 : 38;
  ByteWriter start;
  start.write_word(address_.value, word);
  start.write_word(address_.value + names_offset_, word);
  const std::string signature = start.take();
  const ElfSection* data = elf_.section(".noptrdata");
  const size_t found = data != nullptr ? data->bytes.find(signature) : std::string_view::npos;
  if (found == std::string_view::npos) return {};
  return ElfAddress(ByteReader(bytes_from(data->bytes, found + field * word)).read_word(word));
}

// An inlined call names its callee, and an instruction whose position is that of the call.
std::vector<SourceFrame> GoTable::frames_at(const Function& function, ElfAddress address) {
  constexpr size_t kDeepest = 256;
  if (!function_data_) function_data_ = find_function_data();
  const bool has_calls = function.inlined_calls != kNoGoData && *function_data_ != ElfAddress();
  const std::string_view calls =
      has_calls ? elf_.bytes_at(*function_data_ + function.inlined_calls) : "";
  std::vector<SourceFrame> frames{position_at(function, address)};
  for (ElfAddress at = address; !calls.empty();) {
    const int64_t index = value_at(function, function.inlined_call_table, at);
    if (index < 0) break;
    const uint64_t first = static_cast<uint64_t>(index) * (is_since_1_20_ ? 4 : 5);
    const uint64_t name_field = first + (is_since_1_20_ ? 1 : 3);
    const uint32_t name = element_of(calls, name_field);
    at = function.range.start + element_of(calls, name_field + 1);
    // A later release may have moved these fields.
    const bool starts_name = name < names_.size() && (name == 0 || names_[name - 1] == '\0');
    if (!starts_name || !function.range.contains(at) || frames.size() == kDeepest) {
      frames = {position_at(function, address)};
      break;
    }
    frames.back().name = frames.back().system_name = string_at(names_, name);
    if (is_since_1_20_) frames.back().start_line = element_of(calls, name_field + 2);
    frames.push_back(position_at(function, at));
  }
  frames.back().start_line = function.start_line;
  return frames;
}

std::vector<SourceFrame> GoTable::describe(ElfAddress address) try {
  size_t first = 0;
  for (size_t end = function_count_; first < end;) {
    const size_t middle = first + (end - first) / 2;
    if (range_of(middle).end <= address) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  if (first == function_count_ || !range_of(first).contains(address)) {
    return std::vector<SourceFrame>(1);
  }
  return frames_at(function_numbered(first), address);
} catch (const Error&) {
  return std::vector<SourceFrame>(1);
}

}  // namespace sprof
