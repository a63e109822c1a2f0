#include "base/unicode.hpp"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>

namespace sprof {
namespace {

struct Glyph {
  size_t bytes = 1;
  int columns = -1;  // Negative when it cannot be shown.
};

bool can_be_shown(utf8proc_int32_t code) {
  const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const utf8proc_category_t category = utf8proc_category(code);
  return !reorders && category != UTF8PROC_CATEGORY_CC && category != UTF8PROC_CATEGORY_CN &&
         category != UTF8PROC_CATEGORY_ZL && category != UTF8PROC_CATEGORY_ZP;
}

Glyph first_glyph(std::string_view text) {
  if (text[0] >= ' ' && text[0] <= '~') return {1, 1};
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t bytes = utf8proc_iterate(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (bytes < 0 || !can_be_shown(code)) return {};
  return {static_cast<size_t>(bytes), utf8proc_charwidth(code)};
}

}  // namespace

std::string displayable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const Glyph glyph = first_glyph(text);
    for (const char byte : text.substr(0, glyph.bytes)) {
      if (glyph.columns < 0) {
        result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
      } else {
        result += byte;
      }
    }
    text.remove_prefix(glyph.bytes);
  }
  return result;
}

std::optional<std::string> utf8_of(uint32_t code_point) {
  const auto code = static_cast<utf8proc_int32_t>(code_point);
  if (!utf8proc_codepoint_valid(code)) return std::nullopt;
  std::string bytes(4, '\0');
  const auto length = utf8proc_encode_char(code, reinterpret_cast<utf8proc_uint8_t*>(bytes.data()));
  return bytes.substr(0, static_cast<size_t>(length));
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

size_t display_width(std::string_view text) {
  size_t columns = 0;
  while (!text.empty()) {
    const Glyph glyph = first_glyph(text);
    columns += static_cast<size_t>(std::max(glyph.columns, 0));
    text.remove_prefix(glyph.bytes);
  }
  return columns;
}

std::string_view first_columns(std::string_view text, size_t columns) {
  size_t bytes = 0;
  for (size_t used = 0; bytes < text.size();) {
    const Glyph glyph = first_glyph(text.substr(bytes));
    used += static_cast<size_t>(std::max(glyph.columns, 0));
    if (used > columns) break;
    bytes += glyph.bytes;
  }
  return text.substr(0, bytes);
}

std::string_view last_columns(std::string_view text, size_t columns) {
  for (size_t width = display_width(text); width > columns;) {
    const Glyph glyph = first_glyph(text);
    width -= static_cast<size_t>(std::max(glyph.columns, 0));
    text.remove_prefix(glyph.bytes);
  }
  return text;
}

}  // namespace sprof
