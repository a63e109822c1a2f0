#include "languages/source_name.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "languages/fortran.hpp"
#include "languages/openmp.hpp"
#include "languages/rust.hpp"

namespace sprof {
namespace {

std::string in_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

bool matches_fortran(const std::string& glob, std::string name) {
  while (!spelling_matches(glob, name)) {
    const size_t scope_end = name.find("::");
    if (scope_end == std::string::npos) return false;
    name.erase(0, scope_end + 2);
  }
  return true;
}

bool matches_rust(const std::string& glob, const std::string& name) {
  return spelling_matches(glob, name) || spelling_matches(glob, rust::with_short_arguments(name)) ||
         spelling_matches(glob, rust::without_arguments(name));
}

}  // namespace

SourceName SourceName::of(std::string_view name, std::string_view symbol,
                          std::string_view from_debug_data) {
  const bool is_rust = rust::is_symbol(symbol) || rust::is_demangled(name);
  if (!from_debug_data.empty()) {
    return {std::string(from_debug_data), is_rust ? Language::Rust : Language::Fortran};
  }
  if (is_rust) return {rust::source_name(name), Language::Rust};

  const std::optional<openmp::Region> region = openmp::region_named(name);
  if (region) name = region->function;
  SourceName result{std::string(name)};
  if (auto procedure = fortran::module_procedure(name)) result = {*procedure, Language::Fortran};
  if (region) result.text = region->name_under(result.text);
  return result;
}

bool SourceName::matches(const std::string& glob) const {
  switch (language) {
    case Language::Fortran: return matches_fortran(in_lower_case(glob), in_lower_case(text));
    case Language::Rust: return matches_rust(rust::without_turbofish(glob), text);
    case Language::Other: break;
  }
  return spelling_matches(glob, text);
}

}  // namespace sprof
