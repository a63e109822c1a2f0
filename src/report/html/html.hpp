#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/compare/diff.hpp"
#include "report/source.hpp"

// Pages that need nothing but themselves. They hold the samples, not only their sums, and the
// scripts in page/ filter them as the command line would.
namespace sprof {

// How a page was asked for, so that it can show the command for each selection.
struct PageOptions {
  std::vector<std::string> files;               // With any --vs between them.
  std::vector<std::vector<std::string>> flags;  // Each with its value, if it takes one.
  std::optional<nanoseconds> from;
  std::optional<nanoseconds> to;
  Ranking ranking;
  // Each profile as --focus saw it, if the interpreter's or inlined frames have gone since.
  std::span<const Profile> unfolded;
};

std::string html_report(const CallGraph& graph, const PageOptions& options, SourceFiles& sources);
std::string html_diff(const ProfileDiff& diff, const PageOptions& options);

}  // namespace sprof
