#pragma once

#include "profile/profile.hpp"
#include "record/module_table.hpp"
#include "record/names/name_source.hpp"

namespace sprof {

// Names the locations in generated code, which it takes out of `unnamed`. An address may have held
// different code at different times, and a runtime may tell of that much later. So each sample is
// given its stack here, by its time.
void name_generated_code(Profile& profile, const ModuleTable& modules,
                         std::map<ModuleId, Addresses>& unnamed);

}  // namespace sprof
