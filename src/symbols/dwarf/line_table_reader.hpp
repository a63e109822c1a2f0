#pragma once

#include "symbols/dwarf/debug_info.hpp"
#include "symbols/dwarf/line_table.hpp"

namespace sprof {

// Leaves out, as gcov does, the functions that the compiler wrote.
LineTable read_line_table(DebugInfo& info, Binary& binary, const SourceFilter& is_wanted);

}  // namespace sprof
