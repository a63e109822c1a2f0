#pragma once

#include <map>
#include <string>
#include <vector>

#include "profile/breakdowns.hpp"

namespace sprof {

// The source files that a profile names, as they are on this machine.
class SourceFiles {
 public:
  struct File {
    std::string path;
    std::vector<std::string> lines;  // Tabs are expanded.
    std::string problem;             // Why there are no lines.
    bool is_newer_than_profile = false;
  };

  // Each remapping is "OLD=NEW" for a leading part of a path; anything else is a UsageError.
  SourceFiles(const std::vector<std::string>& remappings, const Recording& recording);

  const File& find(std::string_view recorded_path);

 private:
  File load(const std::string& path) const;

  std::vector<std::pair<std::string, std::string>> remappings_;
  std::chrono::system_clock::time_point recorded_;
  std::map<std::string, File, std::less<>> files_;
};

// The part of one file that shows where one function spent its time.
struct Excerpt {
  struct Row {
    uint32_t line = 0;
    std::string_view text;
    const LineCost* cost = nullptr;  // Null for a line that is only context.
  };

  const SourceFiles::File* file = nullptr;
  std::vector<Row> rows;  // In order; long stretches without cost are left out.
};

// `lines` are those of the function, and must outlive the result.
std::vector<Excerpt> excerpts_of(const CallGraph::Node& function,
                                 const std::vector<const LineCost*>& lines, SourceFiles& sources);

}  // namespace sprof
