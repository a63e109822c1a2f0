#pragma once

#include <string>
#include <string_view>

namespace sprof {

inline bool is_gzip(std::string_view bytes) {
  return bytes.starts_with("\x1f\x8b");
}

std::string gzip(std::string_view bytes);
std::string gunzip(std::string_view bytes, size_t max_bytes);  // Damage and excess are Errors.

}  // namespace sprof
