#include "profile/jit/jit_names.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "base/text.hpp"

namespace sprof {
namespace {

// Before Node 20, the tag also told how a function came to be compiled.
constexpr std::array<std::string_view, 6> kV8Tags = {
    "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};

constexpr std::array<std::string_view, 2> kWebAssemblyTiers = {"-liftoff", "-turbofan"};
constexpr std::array<std::string_view, 8> kDotNetTiers = {
    "[PreJIT]",         "[MinOptJitted]",      "[Optimized]",        "[QuickJitted]",
    "[OptimizedTier1]", "[OptimizedTier1OSR]", "[InstrumentedTier]", "[InstrumentedTierOptimized]"};

std::string_view without_suffix(std::string_view name, std::span<const std::string_view> suffixes) {
  for (const std::string_view suffix : suffixes) {
    if (name.ends_with(suffix)) return name.substr(0, name.size() - suffix.size());
  }
  return name;
}

// Removes the tag and any mark of the tier: interpreted, baseline, Maglev or TurboFan.
std::optional<std::string_view> take_v8_tag(std::string_view& name) {
  const auto* tag =
      std::ranges::find_if(kV8Tags, [&](auto each) { return name.starts_with(each); });
  if (tag == kV8Tags.end()) return std::nullopt;
  name.remove_prefix(tag->size());
  if (name.find_first_of("~^+*") == 0) {
    name.remove_prefix(name.substr(1).starts_with('\'') ? 2 : 1);  // Specialised for one context.
  }
  return *tag == "Script:" || *tag == "Eval:" ? *tag : kV8Tags.front();
}

std::optional<uint32_t> take_last_number(std::string_view& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto number = number_in<uint32_t>(text.substr(colon + 1));
  if (number) text = text.substr(0, colon);
  return number;
}

}  // namespace

std::string name_without_tier(std::string_view name) {
  const std::optional<std::string_view> tag = take_v8_tag(name);
  if (!tag) return std::string(without_suffix(name, kDotNetTiers));
  return std::string(*tag).append(without_suffix(name, kWebAssemblyTiers));
}

std::optional<ScriptFunction> script_function_named(std::string_view name) {
  if (!take_v8_tag(name)) return std::nullopt;
  std::optional<uint32_t> line = take_last_number(name);
  if (const auto before_column = take_last_number(name)) line = before_column;  // From Node 20 on.
  // Both parts may hold spaces.
  const size_t space = std::min({name.find(" /"), name.find(" file://"), name.rfind(' ')});
  if (!line || space == std::string_view::npos) return std::nullopt;
  return ScriptFunction{name.substr(0, space), path_of_script(name.substr(space + 1)), *line};
}

std::string_view path_of_script(std::string_view script) {
  constexpr std::string_view kScheme = "file://";
  return script.starts_with(kScheme) ? script.substr(kScheme.size()) : script;
}

}  // namespace sprof
