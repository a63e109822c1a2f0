#include "runtimes/python/line_table.hpp"

namespace sprof {
namespace {

// Pairs of bytes: the size of a run of bytecode, and the change of line before it.
std::optional<int64_t> line_change_in_pairs(std::string_view table, uint64_t instruction) {
  constexpr int8_t kNoLine = -128;
  constexpr uint64_t kInstructionSize = 2;
  int64_t change = 0;
  uint64_t end = 0;
  for (; table.size() >= 2; table.remove_prefix(2)) {
    end += static_cast<uint8_t>(table[0]);
    if (const auto step = static_cast<int8_t>(table[1]); step != kNoLine) change += step;
    if (instruction < end / kInstructionSize) return change;
  }
  return std::nullopt;
}

// Six bits a byte, lowest first, with the sign in the lowest bit of all.
std::optional<int64_t> signed_varint(std::string_view bytes) {
  constexpr size_t kLongest = 6;
  int64_t value = 0;
  for (size_t index = 0; index < bytes.size() && index < kLongest; ++index) {
    value |= int64_t{bytes[index] & 0x3f} << (6 * index);
    if ((bytes[index] & 0x40) == 0) return (value & 1) != 0 ? -(value >> 1) : value >> 1;
  }
  return std::nullopt;
}

// From 3.11. Only an entry's first byte has its top bit set; it holds the entry's form, and how
// many instructions it covers. The other bytes are columns, after any change of line.
std::optional<int64_t> line_change_in_locations(std::string_view table, uint64_t instruction) {
  constexpr int kSameLine = 10, kTwoLinesOn = 12, kNoColumns = 13, kLongForm = 14;
  int64_t change = 0;
  uint64_t end = 0;
  for (size_t at = 0; at < table.size(); ++at) {
    const auto first = static_cast<uint8_t>(table[at]);
    if ((first & 0x80) == 0) continue;
    const int form = first >> 3 & 0xf;
    if (form == kNoColumns || form == kLongForm) {
      const std::optional<int64_t> step = signed_varint(table.substr(at + 1));
      if (!step) return std::nullopt;
      change += *step;
    } else if (form >= kSameLine && form <= kTwoLinesOn) {
      change += form - kSameLine;
    }
    end += (first & 7U) + 1;
    if (instruction < end) return change;
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint32_t> python_line_at(unsigned minor_version, std::string_view table,
                                       uint32_t first_line, uint64_t instruction) {
  const std::optional<int64_t> change = minor_version == 10
                                            ? line_change_in_pairs(table, instruction)
                                            : line_change_in_locations(table, instruction);
  if (!change || first_line + *change < 0 || first_line + *change > INT32_MAX) return std::nullopt;
  // A module's first instruction is on line 0.
  return first_line + *change == 0 ? first_line : static_cast<uint32_t>(first_line + *change);
}

}  // namespace sprof
