#pragma once

#include "formats/gcov/gcda.hpp"
#include "formats/gcov/gcno.hpp"
#include "profile/coverage/coverage.hpp"

namespace sprof {

struct GcovPair {
  GcovNotes notes;
  GcovData data;
};

// Files from which gcov and llvm-cov get exactly these counts.
GcovPair to_gcov_pair(const std::string& path, const SourceCoverage& source,
                      const GcovVersion& version);

// Ours or a compiler's. Files that do not belong together are an Error. A function that the data
// lacks has not run.
Coverage from_gcov_pair(const GcovPair& pair);

// A compiler saves counters by leaving a spanning tree of the arcs without; we never do.
bool is_from_compiler(const GcovNotes& notes);

}  // namespace sprof
