#include "runtimes/python/code_objects.hpp"

#include <cstring>

namespace sprof {
namespace {

constexpr unsigned kSightingsToTrust = 16;
constexpr size_t kMostCachedBytes = 32 << 20;
constexpr uint64_t kLongestString = 4096;
constexpr uint64_t kLargestLineTable = 4 << 20;

std::optional<std::string> read_text(HeapReader& heap, uint64_t address, size_t size) {
  std::string text(size, '\0');
  if (!heap.read(address, {reinterpret_cast<uint8_t*>(text.data()), size})) return std::nullopt;
  return text;
}

// Python keeps a byte of a path that is not UTF-8 as a lone surrogate.
void append_utf8(std::string& text, uint32_t point) {
  if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
    text += static_cast<char>(point);
    return;
  }
  int following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xff80U >> following | point >> 6 * following);
  while (following-- > 0) text += static_cast<char>(0x80 | (point >> 6 * following & 0x3f));
}

}  // namespace

// By name, since a program may export no types, or have its own copies of them.
bool CodeObjects::has_type(HeapReader& heap, uint64_t object, std::string_view name,
                           uint64_t& known_type) const {
  const uint64_t type = heap.get(object + layout_.object_type).value_or(0);
  if (type != 0 && type == known_type) return true;
  const uint64_t text = heap.get(type + layout_.type_name).value_or(0);
  if (read_text(heap, text, name.size() + 1) != std::string(name) + '\0') return false;
  known_type = type;
  return true;
}

std::optional<std::string> CodeObjects::read_string(HeapReader& heap, uint64_t address) {
  constexpr uint8_t kCompact = 0x20, kAscii = 0x40;
  constexpr uint32_t kLastCodePoint = 0x10ffff;
  if (!has_type(heap, address, "str", string_type_)) return std::nullopt;
  const uint8_t state = heap.get<uint8_t>(address + layout_.string_state).value_or(0);
  const uint64_t length = heap.get(address + layout_.string_length).value_or(UINT64_MAX);
  const size_t width = state >> 2 & 7;
  if ((state & kCompact) == 0 || length > kLongestString ||
      (width != 1 && width != 2 && width != 4)) {
    return std::nullopt;
  }
  const bool is_ascii = (state & kAscii) != 0;
  const uint64_t start =
      address + (is_ascii ? layout_.ascii_header_size : layout_.compact_header_size);
  std::optional<std::string> units = read_text(heap, start, (length + 1) * width);
  if (!units || units->find_first_not_of('\0', length * width) != units->npos) return std::nullopt;
  units->resize(length * width);
  if (is_ascii) return units;
  std::string text;
  for (size_t at = 0; at < units->size(); at += width) {
    uint32_t point = 0;
    std::memcpy(&point, &(*units)[at], width);
    if (point > kLastCodePoint) return std::nullopt;
    append_utf8(text, point);
  }
  return text;
}

std::optional<std::string> CodeObjects::read_bytes(HeapReader& heap, uint64_t address) {
  const uint64_t size = heap.get(address + layout_.object_size).value_or(UINT64_MAX);
  if (size > kLargestLineTable || !has_type(heap, address, "bytes", bytes_type_))
    return std::nullopt;
  return read_text(heap, address + layout_.bytes_data, size);
}

std::optional<CodeObjects::Code> CodeObjects::read_code(HeapReader& heap, uint64_t address) {
  if (!has_type(heap, address, "code", code_type_)) return std::nullopt;
  const auto member = [&](uint32_t offset) { return heap.get(address + offset).value_or(0); };
  const int32_t first_line = heap.get<int32_t>(address + layout_.code_first_line).value_or(-1);
  Code code{.line_table_address = member(layout_.code_line_table),
            .instructions = layout_.code_bytecode != 0 ? member(layout_.object_size) : UINT64_MAX};
  std::optional<std::string> name = read_string(heap, member(layout_.code_name));
  std::optional<std::string> file = read_string(heap, member(layout_.code_file));
  if (!name || !file || first_line < 0) return std::nullopt;
  code.function = {std::move(*name), std::move(*file), static_cast<uint32_t>(first_line)};
  return code;
}

void CodeObjects::start_sample() {
  ++sample_;
  if (bytes_ <= kMostCachedBytes) return;
  known_.clear();
  bytes_ = 0;
}

void CodeObjects::read_in_stop(HeapReader& heap, uint64_t address) {
  Known& known = known_[address];
  if (known.checked_in == sample_ || (known.sightings >= kSightingsToTrust && !known.has_changed)) {
    return;
  }
  known.checked_in = sample_;
  std::optional<Code> code = read_code(heap, address);
  std::optional<std::string> line_table =
      code ? read_bytes(heap, code->line_table_address) : std::nullopt;
  if (!line_table) code.reset();
  if (code && code == known.code && *line_table == known.line_table) {
    ++known.sightings;
    return;
  }
  known = {.code = std::move(code),
           .line_table = std::move(line_table).value_or(""),
           .checked_in = sample_,
           .has_changed = known.has_changed || known.code.has_value()};
  bytes_ += sizeof known + known.line_table.size();
  if (known.code) bytes_ += known.code->function.name.size() + known.code->function.file.size();
}

CodeObjects::Known* CodeObjects::confirm(HeapReader& heap, uint64_t address) {
  Known& known = known_.at(address);
  if (std::exchange(known.checked_in, sample_) != sample_ &&
      read_code(heap, address) != known.code) {
    known = {.checked_in = sample_, .has_changed = true};
  }
  return known.code ? &known : nullptr;
}

}  // namespace sprof
