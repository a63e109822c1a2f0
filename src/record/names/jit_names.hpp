#pragma once

#include "record/module_table.hpp"
#include "record/names/name_source.hpp"

namespace sprof {

std::string read_symbol_map(const RecordedModule& module);  // Its perf-PID.map, or nothing.
Names name_generated_code(const RecordedModule& module, const Addresses& wanted);

}  // namespace sprof
