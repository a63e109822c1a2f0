#pragma once

#include "base/bytes.hpp"

namespace sprof {

inline uint64_t read_leb128(ByteReader& reader, bool is_signed) {
  uint64_t value = 0;
  for (unsigned shift = 0;;) {
    const auto byte = reader.read<uint8_t>();
    if (shift < 64) value |= uint64_t{byte & 0x7fU} << shift;
    shift += 7;
    if ((byte & 0x80) != 0) continue;
    if (is_signed && shift < 64 && (byte & 0x40) != 0) value |= ~uint64_t{0} << shift;
    return value;
  }
}

inline uint64_t read_uleb(ByteReader& reader) {
  return read_leb128(reader, false);
}

// In two's complement, ready to be added to an unsigned value.
inline uint64_t read_sleb(ByteReader& reader) {
  return read_leb128(reader, true);
}

}  // namespace sprof
