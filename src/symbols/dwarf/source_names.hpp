#pragma once

#include <elfutils/libdw.h>

#include <string>

namespace sprof {

bool is_fortran(Dwarf_Die& entry);

// A function as its programmer wrote it, where its symbol does not say it all: the module and
// host of a Fortran procedure, or the type arguments in Rust's legacy mangling. Else empty.
std::string source_name_of(Dwarf_Die& function);

}  // namespace sprof
