#include "languages/rust.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <optional>

#include "base/text.hpp"
#include "base/unicode.hpp"

namespace sprof::rust {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr size_t kHashDigits = 16;

using Replacement = std::pair<std::string_view, std::string_view>;

constexpr auto kEscapes = std::to_array<Replacement>({
    {"SP", "@"},
    {"BP", "*"},
    {"RF", "&"},
    {"LT", "<"},
    {"GT", ">"},
    {"LP", "("},
    {"RP", ")"},
    {"C", ","},
});

constexpr auto kSpellings = std::to_array<Replacement>({
    {"{{closure}}", "{closure}"},
    {"{{constant}}", "{constant}"},
    {"{{vtable.shim}}", "::{shim:vtable}"},
    {"{{reify.shim}}", "::{shim:reify}"},
    {"{shim:vtable#0}", "{shim:vtable}"},
    {"{shim:reify#0}", "{shim:reify}"},
    {"_env#", "#"},
    {", ", ","},
    {",", ", "},
    {", )", ",)"},
    {", alloc::alloc::Global>", ">"},  // A default that nobody writes.
});

bool is_in_identifier(char character) {
  const auto byte = static_cast<unsigned char>(character);
  return std::isalnum(byte) != 0 || byte == '_' || byte >= 0x80;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != kNone; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

// 1 where a bracket opens, and -1 where one closes.
int nesting_at(std::string_view text, size_t at) {
  if (text[at] == '>' && at > 0 && text[at - 1] == '-') return 0;
  if (std::string_view("<([{").find(text[at]) != kNone) return 1;
  return std::string_view(">)]}").find(text[at]) != kNone ? -1 : 0;
}

std::vector<std::string> split_outside_brackets(std::string_view text, std::string_view separator) {
  std::vector<std::string> parts;
  size_t start = 0;
  ptrdiff_t depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    depth += nesting_at(text, at);
    if (depth != 0 || at < start || !text.substr(at).starts_with(separator)) continue;
    parts.emplace_back(text.substr(start, at - start));
    start = at + separator.size();
  }
  parts.emplace_back(text.substr(start));
  return parts;
}

std::string joined(const std::vector<std::string>& segments) {
  return fmt::to_string(fmt::join(segments, "::"));
}

// Where `prefix` and a hash begin, if the text ends with them.
size_t hash_position(std::string_view text, std::string_view prefix) {
  if (text.size() <= prefix.size() + kHashDigits) return kNone;
  const size_t at = text.size() - prefix.size() - kHashDigits;
  const bool is_hash = text.substr(at).starts_with(prefix) &&
                       text.find_first_not_of("0123456789abcdef", at + prefix.size()) == kNone;
  return is_hash ? at : kNone;
}

// `code` is what stands between two dollar signs.
std::optional<std::string> decoded(std::string_view code) {
  const auto* known = std::ranges::find(kEscapes, code, &Replacement::first);
  if (known != kEscapes.end()) return std::string(known->second);
  if (!code.starts_with('u')) return std::nullopt;
  const auto value = number_in<uint32_t>(code.substr(1), 16);
  return value ? utf8_of(*value) : std::nullopt;
}

// Legacy names have "module::<impl Trait for Type>" where the others have "<Type as Trait>".
void rewrite_impl(std::vector<std::string>& segments) {
  constexpr std::string_view kImpl = "<impl ";
  const auto impl = std::find_if(segments.rbegin(), segments.rend(), [&](const std::string& each) {
    return each.starts_with(kImpl) && each.ends_with('>');
  });
  if (impl == segments.rend()) return;
  const std::string inside = impl->substr(kImpl.size(), impl->size() - kImpl.size() - 1);
  const std::vector<std::string> sides = split_outside_brackets(inside, " for ");
  *impl = sides.size() == 2 ? fmt::format("<{} as {}>", sides[1], sides[0]) : "<" + inside + ">";
  segments.erase(segments.begin(), std::prev(impl.base()));
}

// "<geo::Grid>::new" is written without the brackets, but "<[u8]>::len" and "<A as B>::f" are not.
void unwrap_plain_type(std::string& segment) {
  if (segment.size() < 3 || !segment.starts_with('<') || !segment.ends_with('>')) return;
  std::string inside = segment.substr(1, segment.size() - 2);
  if (is_in_identifier(inside[0]) && split_outside_brackets(inside, " ").size() == 1 &&
      !inside.starts_with("fn(")) {
    segment = std::move(inside);
  }
}

bool is_constant(std::string_view argument) {
  return argument == "true" || argument == "false" || argument.find_first_of("-0123456789'{") == 0;
}

// The arguments in "scale<u32, 3>", with the names of those that are types.
class TypeArguments {
 public:
  TypeArguments(std::string_view debug_name, const std::vector<std::string>& parameters) {
    const size_t open = debug_name.find('<');
    if (open == kNone || !debug_name.ends_with('>')) return;
    const std::string_view list = debug_name.substr(open + 1, debug_name.size() - open - 2);
    auto parameter = parameters.begin();
    for (std::string& value : split_outside_brackets(list, ", ")) {
      if (!is_constant(value) && parameter != parameters.end()) {
        by_parameter_.emplace(*parameter++, arguments_.size());
      }
      arguments_.push_back({std::move(value)});
    }
  }

  const std::string* take(const std::string& parameter) {
    const auto found = by_parameter_.find(parameter);
    if (found == by_parameter_.end()) return nullptr;
    arguments_[found->second].is_taken = true;
    return &arguments_[found->second].value;
  }

  // A parameter stands in brackets, and is no part of a path.
  std::string put_into(std::string_view name) {
    std::string result;
    ptrdiff_t depth = 0;
    for (size_t at = 0; at < name.size();) {
      size_t end = at;
      while (end < name.size() && is_in_identifier(name[end])) ++end;
      if (end == at) {
        depth += nesting_at(name, at);
        result += name[at++];
        continue;
      }
      const std::string word(name.substr(at, end - at));
      const bool stands_alone = !result.ends_with(':') && !name.substr(end).starts_with(':');
      const std::string* value = depth > 0 && stands_alone ? take(word) : nullptr;
      result += value != nullptr ? *value : word;
      at = end;
    }
    return result;
  }

  std::string list_of_rest() const {
    std::vector<std::string_view> rest;
    for (const Argument& argument : arguments_) {
      if (!argument.is_taken) rest.emplace_back(argument.value);
    }
    return rest.empty() ? "" : fmt::format("<{}>", fmt::join(rest, ", "));
  }

 private:
  struct Argument {
    std::string value;
    bool is_taken = false;
  };

  std::vector<Argument> arguments_;
  std::map<std::string, size_t> by_parameter_;
};

// Calls visit(position, is_in_arguments) for each character. Their brackets count as arguments.
void visit_arguments(std::string_view name, auto visit) {
  ptrdiff_t depth = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    const bool opens = name[at] == '<' && at > 0 && is_in_identifier(name[at - 1]);
    const bool is_inside = depth > 0 || opens;
    if (is_inside) depth += nesting_at(name, at);
    visit(at, is_inside);
  }
}

}  // namespace

bool is_legacy_symbol(std::string_view symbol) {
  return symbol.starts_with("_ZN") &&
         hash_position(symbol.substr(0, symbol.substr(0, symbol.find(".llvm.")).rfind('E')),
                       "17h") != kNone;
}

bool is_symbol(std::string_view symbol) {
  return symbol.starts_with("_RN") || symbol.starts_with("_RI") || is_legacy_symbol(symbol);
}

bool is_demangled(std::string_view name) {
  return hash_position(name, "::h") != kNone || name.find("$LT$") != kNone;
}

std::string unescaped(std::string_view name) {
  std::string result;
  for (size_t at = name.find('$'); at != kNone; at = name.find('$')) {
    result += name.substr(0, at);
    const size_t end = name.find('$', at + 1);
    const auto text = end != kNone ? decoded(name.substr(at + 1, end - at - 1)) : std::nullopt;
    // An identifier cannot begin with an escape, so the mangling puts an underscore before it.
    if (text && (result == "_" || result.ends_with("::_"))) result.pop_back();
    result += text.value_or("$");
    name.remove_prefix(text ? end + 1 : at + 1);
  }
  return replaced(replaced(result.append(name), "..", "::"), " .> ", " -> ");
}

std::string source_name(std::string_view demangled) {
  std::string name = unescaped(demangled.substr(0, hash_position(demangled, "::h")));
  for (const auto& [from, to] : kSpellings) name = replaced(name, from, to);
  std::vector<std::string> segments = split_outside_brackets(name, "::");
  rewrite_impl(segments);
  unwrap_plain_type(segments.front());
  return without_turbofish(joined(segments));
}

std::string with_type_arguments(std::string_view demangled, std::string_view debug_name,
                                const std::vector<std::string>& parameters) {
  TypeArguments arguments(debug_name, parameters);
  std::vector<std::string> path =
      split_outside_brackets(arguments.put_into(source_name(demangled)), "::");
  if (path.back() == "{closure}" && debug_name.starts_with('{')) {
    path.back() = debug_name.substr(0, debug_name.find('<'));
  }
  // A closure has the arguments of the function around it.
  const auto function = std::find_if(
      path.rbegin(), path.rend(), [](const std::string& each) { return !each.starts_with('{'); });
  // The symbols of drop_in_place have theirs already.
  if (function == path.rend() || function->ends_with('>')) return source_name(joined(path));

  const bool has_owner = std::next(function) != path.rend();
  std::string owner = joined({path.begin(), std::prev(function.base())});
  const std::string* self = owner.empty() ? nullptr : arguments.take("Self");
  if (self != nullptr) owner = fmt::format("<{} as {}>", *self, owner);
  *function += arguments.list_of_rest();
  path.erase(path.begin(), std::prev(function.base()));
  if (has_owner) path.insert(path.begin(), owner);
  return source_name(joined(path));
}

std::string with_short_arguments(std::string_view name) {
  std::string result;
  visit_arguments(name, [&](size_t at, bool is_in_arguments) {
    result += name[at];
    // A closure keeps the name of its function.
    if (!is_in_arguments || !result.ends_with("::") || name.substr(at + 1).starts_with('{')) return;
    size_t start = result.size() - 2;
    while (start > 0 && is_in_identifier(result[start - 1])) --start;
    if (start < result.size() - 2) result.resize(start);
  });
  return result;
}

std::string without_arguments(std::string_view name) {
  std::string result;
  visit_arguments(name, [&](size_t at, bool is_in_arguments) {
    if (!is_in_arguments) result += name[at];
  });
  return result;
}

std::string without_turbofish(std::string_view name) {
  std::string result;
  for (size_t at = 0; at < name.size(); ++at) {
    const std::string_view rest = name.substr(at);
    if (rest.starts_with("::<") && !rest.starts_with("::<impl ")) at += 2;
    result += name[at];
  }
  return result;
}

}  // namespace sprof::rust
