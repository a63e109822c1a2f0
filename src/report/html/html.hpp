#pragma once

#include <string>

#include "profile/compare/diff.hpp"
#include "report/source.hpp"

// Pages that need nothing but themselves. The files in page/ draw the report from its data.
namespace sprof {

std::string html_report(const CallGraph& graph, Ranking ranking, SourceFiles& sources);
std::string html_diff(const ProfileDiff& diff, const Ranking& ranking);

}  // namespace sprof
