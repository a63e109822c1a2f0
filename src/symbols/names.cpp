#include "symbols/names.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>

#define HAVE_DECL_BASENAME 1  // Or libiberty declares one that clashes with glibc's.
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>  // Red Hat and Alpine.
#endif

namespace sprof {
namespace {

constexpr std::array<std::string_view, 9> kCloneWords = {
    "cold", "part", "isra", "constprop", "lto_priv", "localalias", "llvm", "specialized", "__uniq"};

bool is_number(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

// Removes ".WORD" and returns WORD; empty if there is no dot.
std::string_view take_last_word(std::string_view& symbol) {
  const size_t dot = symbol.rfind('.');
  if (dot == std::string_view::npos || dot == 0) return {};
  const std::string_view word = symbol.substr(dot + 1);
  symbol = symbol.substr(0, dot);
  return word;
}

std::string demangle(const std::string& symbol) {
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return symbol;
  // Rust's older scheme is valid C++ too, so it goes first.
  std::unique_ptr<char, decltype(&free)> text(rust_demangle(symbol.c_str(), DMGL_NO_OPTS), free);
  if (!text) text.reset(cplus_demangle_v3(symbol.c_str(), DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP));
  return text ? text.get() : symbol;
}

}  // namespace

std::string_view without_clone_suffix(std::string_view symbol) {
  for (std::string_view rest = symbol;; symbol = rest) {
    std::string_view word = take_last_word(rest);
    if (is_number(word)) word = take_last_word(rest);
    if (std::find(kCloneWords.begin(), kCloneWords.end(), word) == kCloneWords.end()) return symbol;
  }
}

std::string readable_name(std::string_view symbol) {
  constexpr std::string_view kStub = "@plt";
  if (symbol.ends_with(kStub)) {
    return demangle(std::string(symbol.substr(0, symbol.size() - kStub.size()))).append(kStub);
  }
  return demangle(std::string(without_clone_suffix(symbol)));
}

std::string without_parameters(const std::string& name) {
  int depth = 0;
  for (size_t at = name.rfind(')'); at < name.size(); --at) {
    depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
    if (depth == 0) {
      return name.find("::", name.rfind(')')) == name.npos ? name.substr(0, at) : name;
    }
  }
  return name;
}

}  // namespace sprof
