#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sprof {

inline bool is_gzip(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}

std::string gzip(std::string_view bytes);
std::string gunzip(std::string_view bytes, size_t max_bytes);  // Damage and excess are Errors.

// The checksum that gzip uses.
uint32_t crc32_of(std::string_view bytes, uint32_t crc_so_far = 0);

}  // namespace sprof
