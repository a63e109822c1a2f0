#include "record/names/kernel_names.hpp"

#include <algorithm>
#include <charconv>

namespace sprof {
namespace {

// Symbols have no sizes, and the code after the last one of a module may be anybody's.
constexpr uint64_t kLargestKernelFunction = 256 << 10;

struct KernelSymbol {
  uint64_t address = 0;
  std::string_view name;  // Empty for data, which only ends the function before it.
};

// Each line is "ADDRESS TYPE NAME", and for a module a tab and its name in brackets.
std::vector<KernelSymbol> parse_kallsyms(std::string_view text) {
  std::vector<KernelSymbol> symbols;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    uint64_t address = 0;
    line = {std::from_chars(line.begin(), line.end(), address, 16).ptr, line.end()};
    if (address == 0 || line.size() < sizeof " T ") continue;
    const bool is_code = std::string_view("tTwW").find(line[1]) != std::string_view::npos;
    const std::string_view name = line.substr(3, line.find('\t') - 3);
    symbols.push_back({address, is_code ? name : ""});
  }
  std::ranges::stable_sort(symbols, {}, &KernelSymbol::address);
  return symbols;
}

}  // namespace

Names name_kernel_code(std::string_view text, const Addresses& wanted) {
  const std::vector<KernelSymbol> symbols = parse_kallsyms(text);
  Names names;
  for (const auto& [address, location] : wanted) {
    // Of several names for one address, perf too takes the last.
    const auto next = std::ranges::upper_bound(symbols, address.value, {}, &KernelSymbol::address);
    if (next == symbols.begin()) continue;
    const KernelSymbol& symbol = *std::prev(next);
    if (symbol.name.empty() || address.value - symbol.address > kLargestKernelFunction) continue;
    names[address] = {{.name = std::string(symbol.name), .system_name = std::string(symbol.name)}};
  }
  return names;
}

}  // namespace sprof
