#include "probes/plan/name_advice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "base/unicode.hpp"
#include "languages/rust.hpp"
#include "languages/source_name.hpp"
#include "symbols/libraries.hpp"
#include "symbols/names.hpp"

namespace sprof {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column <= to.size(); ++column) {
      const size_t replaced = diagonal + (tolower(letter) == tolower(to[column - 1]) ? 0 : 1);
      diagonal =
          std::exchange(row[column], std::min({replaced, row[column] + 1, row[column - 1] + 1}));
    }
  }
  return row.back();
}

std::vector<std::string> near_names(const std::string& glob, Binary& binary) {
  constexpr size_t kMostNames = 4;
  std::string word = glob;
  std::erase(word, '*');
  const size_t tolerance = 1 + std::min<size_t>(word.size() / 4, 3);
  const std::string generic = rust::without_arguments(rust::without_turbofish(glob));
  std::set<std::pair<size_t, std::string>> ranked;
  for (const FunctionSymbol& symbol : binary.functions()) {
    if (symbol.is_unnamed || symbol.is_plt_stub) continue;
    const SourceName source = SourceName::of(readable_name(symbol.name), symbol.name);
    const std::string name =
        source.language == Language::Other ? without_parameters(source.text) : source.text;
    const size_t compared = glob.ends_with('*') ? word.size() : word.size() + tolerance + 1;
    const size_t distance = edit_distance(word, std::string_view(name).substr(0, compared));
    if (source.language == Language::Rust && rust::without_arguments(name) == generic) {
      ranked.emplace(0, name);  // Its type arguments are others, or unknown.
    } else if (distance <= tolerance) {
      ranked.emplace(distance, name);
    } else if (word.size() >= 3 && name.find(word) != name.npos) {
      ranked.emplace(tolerance + name.size(), name);
    }
    if (ranked.size() > kMostNames) ranked.erase(std::prev(ranked.end()));
  }
  std::vector<std::string> names;
  names.reserve(ranked.size());
  for (const auto& [distance, name] : ranked) names.push_back(name);
  return names;
}

// "libc.so*" for libc.so.6.
std::string glob_for(const Binary& module) {
  const std::string name(module.soname().empty() ? file_name(module.path()) : module.soname());
  const size_t suffix = name.rfind(".so");
  return suffix != name.npos ? name.substr(0, suffix) + ".so*" : name;
}

// Before a program starts, its libraries have to be looked for.
std::optional<std::string> module_with(const FunctionPattern& pattern, Binary& searched,
                                       const std::vector<Binary*>& loaded) {
  std::vector<Binary*> others = loaded;
  const auto program = std::ranges::find_if(loaded, &Binary::is_program);
  const auto libraries = open_needed_libraries(program != loaded.end() ? **program : searched);
  for (const auto& library : libraries) others.push_back(library.get());
  // The loader has private copies of some functions of the C library.
  std::stable_partition(others.begin(), others.end(),
                        [](const Binary* other) { return !other->is_loader(); });
  for (Binary* other : others) {
    if (!pattern.applies_to(*other) && pattern.names_function_of(*other)) return glob_for(*other);
  }
  return std::nullopt;
}

}  // namespace

std::string advice_for(const FunctionPattern& pattern, Binary& binary,
                       const std::vector<Binary*>& loaded) {
  const std::string function = displayable(pattern.function);
  if (const auto module = module_with(pattern, binary, loaded)) {
    return fmt::format("; another module has it, so try '{0}@{1}', or try '{0}@*' for all",
                       function, displayable(*module));
  }
  if (pattern.function.find("+0x") != std::string::npos) {
    return "; only the start of a function that has unwind data can be probed";
  }
  if (binary.imports_symbol(pattern.function)) {
    return fmt::format("; it comes from a library, so try '{}@*'", function);
  }
  std::string names;
  for (const std::string& name : near_names(pattern.function, binary)) {
    names += (names.empty() ? "" : ", ") + displayable(name);
  }
  if (!names.empty()) return fmt::format("; did you mean {}?", names);
  return binary.has_symbol_table()
             ? "; one that was inlined everywhere, or that the linker dropped, cannot be probed"
             : "; it is stripped, so install its debug symbols or use '*'";
}

}  // namespace sprof
