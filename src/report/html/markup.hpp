#pragma once

#include <string>
#include <string_view>

#include "base/unicode.hpp"

namespace sprof {

// Text that stays text in HTML and SVG, between tags or in a quoted attribute.
inline std::string markup_text(std::string_view text) {
  std::string escaped;
  for (const char character : displayable(text)) {
    switch (character) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += character;
    }
  }
  return escaped;
}

}  // namespace sprof
