#pragma once

#include <string>

#include "profile/coverage/coverage.hpp"

// What gcda files have no room for, such as the code that was left out. It is kept beside them in
// caveats.txt, a line each: the module's hash, its build's hash, and a sentence.
namespace sprof {

CoverageCaveats read_caveats(const std::string& directory);

// Those of a module's earlier build go. The caller holds the directory's lock.
void add_caveats(const std::string& directory, const CoverageCaveats& added);

}  // namespace sprof
