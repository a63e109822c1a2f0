#include "languages/fortran.hpp"

namespace sprof::fortran {

std::optional<std::string> module_procedure(std::string_view symbol) {
  constexpr std::string_view kInfix = "_MOD_";
  const size_t infix = symbol.find(kInfix);
  if (!symbol.starts_with("__") || infix == symbol.npos || infix <= 2) return std::nullopt;
  const std::string_view module = symbol.substr(2, infix - 2);
  const std::string_view procedure = symbol.substr(infix + kInfix.size());
  if (procedure.empty() ||
      module.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.$") != module.npos) {
    return std::nullopt;
  }
  return scope_name(module).append("::").append(procedure);
}

std::string scope_name(std::string_view debug_name) {
  const size_t dot = debug_name.rfind('.');
  if (dot == debug_name.npos) return std::string(debug_name);
  const std::string_view outer = debug_name.substr(0, dot);
  const std::string inner(debug_name.substr(dot + 1));
  // "master.0.f" is the body that f shares with its ENTRY statements; "m.s" is a submodule.
  const bool is_shared_body = outer.starts_with("master.");
  return is_shared_body ? inner + " (all entries)" : std::string(outer) + "::" + inner;
}

std::string_view undecorated(std::string_view symbol) {
  const size_t last = symbol.find_last_not_of("0123456789");
  if (last == symbol.npos) return symbol;
  const bool is_numbered = last + 1 < symbol.size();
  return symbol[last] == (is_numbered ? '.' : '_') ? symbol.substr(0, last) : symbol;
}

bool is_telltale(std::string_view symbol) {
  return symbol == "MAIN__" || symbol.starts_with("_gfortran_") || module_procedure(symbol);
}

}  // namespace sprof::fortran
