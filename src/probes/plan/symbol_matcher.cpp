#include "probes/plan/symbol_matcher.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "languages/fortran.hpp"
#include "languages/openmp.hpp"
#include "languages/rust.hpp"
#include "languages/source_name.hpp"
#include "symbols/names.hpp"

namespace sprof {
namespace {

// The identifiers outside all brackets. A star may hide an opening one.
std::vector<std::string> outer_words(std::string_view glob) {
  std::vector<std::string> words(1);
  size_t depth = 0;
  for (const char next : glob) {
    if (next == '<' || next == '{' || next == '[') {
      ++depth;
    } else if (next == '>' || next == '}' || next == ']') {
      if (depth == 0) words.assign(1, "");
      depth -= depth > 0 ? 1 : 0;
    }
    if (depth == 0 && (std::isalnum(static_cast<unsigned char>(next)) != 0 || next == '_')) {
      words.back() += next;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

bool has_fortran(Binary& binary) {
  return std::ranges::any_of(binary.functions(), fortran::is_telltale, &FunctionSymbol::name);
}

}  // namespace

SymbolMatcher::SymbolMatcher(std::string glob, Binary& binary)
    : glob_(std::move(glob)),
      binary_(binary),
      has_fortran_(glob_ != "*" && has_fortran(binary)),
      words_(outer_words(glob_)) {}

bool SymbolMatcher::needs_debug_data(const FunctionSymbol& symbol,
                                     const std::string& readable) const {
  if (rust::is_legacy_symbol(symbol.name)) {
    return glob_.find_first_of("<{#") != std::string::npos &&
           std::ranges::all_of(words_, [&](const std::string& word) {
             return readable.find(word) != std::string::npos;
           });
  }
  // A library of external procedures may have nothing else that looks like Fortran.
  const bool may_be_external =
      readable.ends_with('_') &&
      SourceName{readable.substr(0, readable.size() - 1), Language::Fortran}.matches(glob_);
  return (has_fortran_ || may_be_external) && !fortran::module_procedure(readable) &&
         binary_.may_be_fortran_at(symbol.range.start);
}

bool SymbolMatcher::matches(const FunctionSymbol& symbol) const {
  if (glob_ == "*") return true;
  if (symbol.is_unnamed && glob_.find("+0x") == std::string::npos) return false;
  if (spelling_matches(glob_, symbol.name)) return true;
  if (spelling_matches(glob_, std::string(without_clone_suffix(symbol.name)))) return true;
  const std::string readable = readable_name(symbol.name);
  if (readable != symbol.name && (spelling_matches(glob_, readable) ||
                                  spelling_matches(glob_, without_parameters(readable)))) {
    return true;
  }
  if (symbol.is_unnamed || symbol.is_plt_stub) return false;
  if (SourceName::of(readable, symbol.name).matches(glob_)) return true;
  if (const auto region = openmp::region_named(readable)) {
    const std::string function = without_parameters(std::string(region->function));
    if (spelling_matches(glob_, region->name_under(function))) return true;
  }
  if (!needs_debug_data(symbol, readable)) return false;
  const std::string found =
      binary_.describe(symbol.range.start, NameDetail::LinesAndInlines).back().source_name;
  const std::string kept_copy = found.substr(0, found.find(" | "));
  return !found.empty() && (SourceName::of(readable, symbol.name, found).matches(glob_) ||
                            SourceName::of(readable, symbol.name, kept_copy).matches(glob_));
}

}  // namespace sprof
