#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sprof {

// Valid UTF-8 that shows as it reads: stray bytes, control characters and those that reorder text
// become \xNN. Every name and line of source passes through here on its way out.
std::string displayable(std::string_view text);

// Text files are read as UTF-8. Editors on Windows put this mark at their start.
std::string_view without_byte_order_mark(std::string_view text);

std::optional<std::string> utf8_of(uint32_t code_point);  // Nothing if there is no such character.

// These take displayable text, and count terminal columns.
size_t display_width(std::string_view text);
std::string_view first_columns(std::string_view text, size_t columns);
std::string_view last_columns(std::string_view text, size_t columns);

}  // namespace sprof
