#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sprof::fortran {

// "kernels::relax" for gfortran's "__kernels_MOD_relax". No other symbol is Fortran by its looks.
std::optional<std::string> module_procedure(std::string_view symbol);

// The name that the debug data gives a module or a procedure, as a part of a source name.
std::string scope_name(std::string_view debug_name);

// "damp" for the symbol of a contained procedure, "damp.0", or of an external one, "damp_".
std::string_view undecorated(std::string_view symbol);

// Whether only a module with Fortran in it has such a symbol.
bool is_telltale(std::string_view symbol);

}  // namespace sprof::fortran
