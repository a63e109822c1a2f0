#pragma once

#include <string>
#include <vector>

#include "profile/coverage/coverage.hpp"
#include "report/source.hpp"
#include "report/text/text_style.hpp"

namespace sprof {

// In all of these, function names are expected to be readable already.

// A table of the files, then one of the functions unless `is_brief`.
std::string coverage_tables(const Coverage& coverage, const TextStyle& style, bool is_brief);

// The source of the files and functions that match any glob, with counts. No match is an Error.
std::string annotated_coverage(const Coverage& coverage, const std::vector<std::string>& globs,
                               SourceFiles& sources, const TextStyle& style);

}  // namespace sprof
