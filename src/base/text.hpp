#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace sprof {

// What follows the last slash.
std::string_view file_name(std::string_view path);

// Without the spaces and tabs at either end.
std::string_view trimmed(std::string_view text);

// Removes the first line from `text`, and gives it without its '\n'.
std::string_view take_line(std::string_view& text);

// Nothing unless all of `text` is one integer that fits.
template <typename Number>
std::optional<Number> number_in(std::string_view text, int base = 10) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// Shell-style matching, in which '*' also matches a slash.
bool glob_matches(const std::string& glob, const std::string& text);

// The same for names, which hold brackets and stars: one that is pasted matches as it is.
inline bool spelling_matches(const std::string& glob, const std::string& name) {
  return glob == name || glob_matches(glob, name);
}

}  // namespace sprof
