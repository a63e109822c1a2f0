#pragma once

#include <map>

#include "probes/plan/module_patch.hpp"

namespace sprof {

// The functions of a module that the engine itself must hear of.
std::map<ElfAddress, Hook> hooks_of(Binary& binary, bool has_timing);

}  // namespace sprof
