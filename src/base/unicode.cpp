#include "base/unicode.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <clocale>
#include <cwchar>

namespace sprof {
namespace {

struct Glyph {
  size_t bytes = 1;
  int columns = -1;  // Negative when it cannot be shown.
};

Glyph first_glyph(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {1, lead >= 0x20 && lead != 0x7f ? 1 : -1};

  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(utf8);
  wchar_t code = 0;
  std::mbstate_t state{};
  const size_t bytes = std::mbrtowc(&code, text.data(), text.size(), &state);
  const bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const Glyph glyph = bytes > text.size() || reorders ? Glyph{} : Glyph{bytes, wcwidth(code)};
  uselocale(previous);
  return glyph;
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
