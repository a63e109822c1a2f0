#include "probes/plan/function_pattern.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "probes/plan/code_analysis.hpp"
#include "probes/plan/ifunc_resolver.hpp"
#include "probes/plan/symbol_matcher.hpp"

namespace sprof {
namespace {

bool is_ever_called(Binary& binary, const FunctionSymbol& symbol) {
  if (symbol.is_plt_stub || binary.is_in_plt(symbol.range.start)) return false;
  const auto row = binary.cfi_row_at(symbol.range.start);
  return !(row && row->is_signal_frame) && !is_cold_part(binary, symbol);
}

class Selection {
 public:
  explicit Selection(Binary& binary) : binary_(binary) {}

  void add(const FunctionSymbol& symbol, bool is_timed) {
    const ElfAddress start = symbol.range.start;
    if (!symbol.is_ifunc) {
      return claim({start, symbol.original, is_timed}, symbol.is_unnamed ? 0 : 2);
    }
    const auto entries = find_implementations(binary_, symbol);
    if (!entries) return claim({start, start, is_timed, entries.failure()}, 3);
    for (const ElfAddress entry : *entries) claim({entry, start, is_timed}, 1);
    resolvers_.insert(start);
  }

  std::vector<SelectedFunction> finish() const {
    std::vector<SelectedFunction> functions;
    for (const auto& [entry, claim] : claims_) {
      // The resolver's own runs would pass for calls of the function that bears its name.
      if (resolvers_.contains(entry) && claim.function.can_be_probed) continue;
      functions.push_back(claim.function);
    }
    return functions;
  }

 private:
  struct Claim {
    SelectedFunction function;
    int rank = -1;  // A better name takes the credit.
  };

  void claim(const SelectedFunction& function, int rank) {
    Claim& claim = claims_[function.entry];
    const bool is_timed = claim.function.is_timed || function.is_timed;
    if (rank > claim.rank) claim = {function, rank};
    claim.function.is_timed = is_timed;
  }

  Binary& binary_;
  std::map<ElfAddress, Claim> claims_;
  std::set<ElfAddress> resolvers_;
};

bool is_countable(Binary& binary, const FunctionSymbol& symbol, const FunctionPattern& pattern) {
  if (!is_ever_called(binary, symbol)) return false;
  // i386 code calls these to learn its own address. -pg does not count them either.
  const Abi abi = abi_of_word_size(binary.word_size());
  const bool is_thunk =
      pc_thunk_register(abi, binary.bytes_at(symbol.range.start)).has_value() &&
      (symbol.is_unnamed || symbol.name.find("get_pc_thunk") != std::string::npos);
  return !is_thunk || pattern.function.find("thunk") != std::string::npos;
}

}  // namespace

FunctionPattern FunctionPattern::parse(const std::string& text, bool is_timed) {
  const size_t at = text.rfind('@');
  FunctionPattern pattern{text, text.substr(0, at), at == text.npos ? "" : text.substr(at + 1),
                          is_timed};
  if (pattern.function.empty() || (at != text.npos && pattern.module.empty())) {
    throw UsageError("{} is not of the form GLOB or GLOB@MODULE", pattern.option());
  }
  // A report names a stripped function after its module.
  const std::string stem = pattern.function.substr(0, pattern.function.rfind("+0x"));
  if (at == text.npos && stem != pattern.function && stem.find_first_of("*?[") == stem.npos) {
    pattern.module = stem;
  }
  return pattern;
}

bool FunctionPattern::applies_to(const Binary& binary) const {
  if (module.empty()) return binary.is_program();
  return spelling_matches(module, std::string(file_name(binary.path()))) ||
         spelling_matches(module, binary.soname()) ||
         (module.find('/') != module.npos && spelling_matches(module, binary.path()));
}

std::string FunctionPattern::option() const {
  return fmt::format("{} '{}'", is_timed ? "--time" : "--calls", displayable(text));
}

bool FunctionPattern::names_function_of(Binary& binary) const {
  const SymbolMatcher matcher(function, binary);
  return std::ranges::any_of(binary.functions(), [&](const FunctionSymbol& symbol) {
    return !symbol.is_plt_stub && matcher.matches(symbol);
  });
}

bool FunctionPattern::selects_any_in(Binary& binary) const {
  binary.preserve_names();
  const SymbolMatcher matcher(function, binary);
  return std::ranges::any_of(binary.functions(), [&](const FunctionSymbol& symbol) {
    return matcher.matches(symbol) && is_countable(binary, symbol, *this);
  });
}

std::vector<SelectedFunction> select_functions(Binary& binary,
                                               const std::vector<FunctionPattern>& patterns,
                                               std::vector<bool>& has_matched) {
  Selection selection(binary);
  for (size_t index = 0; index < patterns.size(); ++index) {
    const FunctionPattern& pattern = patterns[index];
    if (!pattern.applies_to(binary)) continue;
    binary.preserve_names();  // Or each look at its unwind data would check the file anew.
    const SymbolMatcher matcher(pattern.function, binary);
    std::optional<ElfAddress> previous;
    for (const FunctionSymbol& symbol : binary.functions()) {
      if (!matcher.matches(symbol) || !is_countable(binary, symbol, pattern)) continue;
      // Whoever asks for strchr should not have to look for `index`.
      const bool is_best_match = std::exchange(previous, symbol.range.start) != symbol.range.start;
      if (is_best_match && pattern.function != "*") binary.prefer_name(symbol);
      const FunctionSymbol* kept_copy = binary.merged_into(symbol);
      selection.add(kept_copy != nullptr ? *kept_copy : symbol, pattern.is_timed);
      has_matched[index] = true;
    }
  }
  return selection.finish();
}

}  // namespace sprof
