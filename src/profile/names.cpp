#include "profile/names.hpp"

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

namespace sprof {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

bool is_word_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_' ||
         static_cast<unsigned char>(character) >= 0x80;
}

// The length of the bracketed group that `text` starts with; zero if it never closes.
size_t group_length(std::string_view text) {
  const char open = text[0];
  const char close = open == '<' ? '>' : open == '(' ? ')' : open == '[' ? ']' : '}';
  size_t depth = 0;
  size_t parentheses = 0;  // Comparisons in template arguments are printed inside them.
  for (size_t at = 0; at < text.size(); ++at) {
    if (open == '<') {
      if (text[at] == '(') ++parentheses;
      if (text[at] == ')' && parentheses > 0) --parentheses;
      if (parentheses > 0 || (text[at] == '>' && text[at - 1] == '-')) continue;
    }
    if (text[at] == open) ++depth;
    if (text[at] == close && --depth == 0) return at + 1;
  }
  return 0;
}

// The length of "operator<<", "operator new[]" or "operator bool" at the start of `text`.
size_t operator_length(std::string_view text) {
  constexpr std::string_view kKeyword = "operator";
  if (!text.starts_with(kKeyword)) return 0;
  const std::string_view rest = text.substr(kKeyword.size());
  if (rest.empty() || is_word_character(rest[0])) return 0;
  if (rest.starts_with("()") || rest.starts_with("[]")) return kKeyword.size() + 2;
  if (rest[0] == ' ') return kKeyword.size() + std::min(rest.find_first_of("(<"), rest.size());
  for (const std::string_view symbol : {"<=>", "<<=", "<<", "<=", "<"}) {
    if (rest.starts_with(symbol)) return kKeyword.size() + symbol.size();
  }
  return kKeyword.size() + std::min(rest.find_first_not_of("+-*/%^&|~!=>,"), rest.size());
}

std::string_view without_rust_hash(std::string_view name) {
  constexpr size_t kLength = 19;  // "::h" and 16 digits.
  if (name.size() <= kLength) return name;
  const std::string_view tail = name.substr(name.size() - kLength);
  const bool is_hash =
      tail.starts_with("::h") && tail.find_first_not_of("0123456789abcdef", 3) == kNotFound;
  return is_hash ? name.substr(0, name.size() - kLength) : name;
}

// The length of " const", " &&" and the like, after a parameter list.
size_t qualifier_length(std::string_view text) {
  size_t length = 0;
  for (const std::string_view word : {" const", " volatile", " &&", " &"}) {
    if (text.substr(length).starts_with(word)) length += word.size();
  }
  return length;
}

std::string short_single_name(std::string_view name, Parameters parameters) {
  name = without_rust_hash(name);
  std::string result;
  bool may_be_return_type = false;  // The demangler prints one only for a template.
  size_t name_start = 0;
  for (std::string_view rest = name; !rest.empty();) {
    const char next = rest[0];
    const bool in_word = !result.empty() && is_word_character(result.back());
    size_t length = in_word ? 0 : operator_length(rest);
    if (length > 0) {
      result += rest.substr(0, length);
      if (rest.substr(length).starts_with(" <")) ++length;
    } else if (next == '<' || next == '(' || next == '[' || next == '{') {
      length = group_length(rest);
      if (length == 0) return std::string(name);
      const std::string_view group = rest.substr(0, length);
      const bool follows_name =
          !result.empty() && result.back() != ' ' && result.back() != ':' && result.back() != '.';
      if (next == '<' && follows_name) {
        may_be_return_type = true;
      } else if (next == '<' && result.ends_with("::") && length == rest.size()) {
        result.resize(result.size() - 2);  // Rust's "::<T>".
      } else if (next == '(' && follows_name) {
        length += qualifier_length(rest.substr(length));
        if (may_be_return_type) result.erase(0, std::exchange(name_start, 0));
        if (parameters == Parameters::Keep) result += rest.substr(0, length);
      } else if (group == "(anonymous namespace)" && rest.substr(length).starts_with("::")) {
        length += 2;
      } else if (group.starts_with("{lambda(")) {
        result += "{lambda";
        result += group.substr(group.rfind(')') + 1);
      } else if (!group.starts_with("[abi:")) {
        result += group;
      }
    } else if (result.ends_with("std::") &&
               (rest.starts_with("__cxx11::") || rest.starts_with("__1::"))) {
      length = rest.find("::") + 2;  // The libraries' inline namespaces.
    } else {
      length = 1;
      result += next;
      if (next == ' ') {
        name_start = result.ends_with("thunk to ") ? 0 : result.size();
      }
    }
    rest.remove_prefix(length);
  }
  return result.empty() ? std::string(name) : result;
}

std::string stable_single_name(std::string_view name) {
  name = without_rust_hash(name.substr(0, name.find(" [clone .")));
  for (const std::string_view suffix :
       {".constprop.", ".isra.", ".part.", ".lto_priv.", ".llvm.", ".__uniq.", ".cold."}) {
    name = name.substr(0, name.find(suffix));
  }
  if (name.ends_with(".cold")) name.remove_suffix(5);
  return std::string(name);
}

// Changes each of the merged names, and drops those that then repeat.
std::string change_each_name(std::string_view name, auto change) {
  if (name.find(kMergedNameSeparator) == kNotFound) return change(name);
  std::set<std::string> seen;
  std::string joined;
  for (const std::string_view part : merged_names(name)) {
    const auto [changed, is_new] = seen.insert(change(part));
    if (is_new) joined.append(joined.empty() ? "" : kMergedNameSeparator).append(*changed);
  }
  return joined;
}

}  // namespace

std::vector<std::string_view> merged_names(std::string_view name) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  ptrdiff_t depth = 0;  // Template arguments and Go's types may hold the separator.
  for (size_t at = 0; at < name.size(); ++at) {
    if (name[at] == '(' || name[at] == '[' || name[at] == '{') ++depth;
    if (name[at] == ')' || name[at] == ']' || name[at] == '}') --depth;
    if (depth != 0 || at < start || !name.substr(at).starts_with(kMergedNameSeparator)) continue;
    parts.push_back(name.substr(start, at - start));
    start = at + kMergedNameSeparator.size();
  }
  parts.push_back(name.substr(start));
  return parts;
}

std::string short_name(std::string_view name, Parameters parameters) {
  return change_each_name(
      name, [&](std::string_view part) { return short_single_name(part, parameters); });
}

std::string stable_name(std::string_view name) {
  return change_each_name(name, stable_single_name);
}

}  // namespace sprof
