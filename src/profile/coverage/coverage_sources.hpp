#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profile/coverage/coverage.hpp"

// Which paths are one source file, and which files merely share a path, as they do after
// -ffile-prefix-map. The file system decides where it can, and else the functions in them.
namespace sprof {

// An absolute path without its symbolic links, if the file exists. Any other path unchanged.
std::string real_source_path(const std::string& path);

// Nothing unless it is a regular file that can be read.
std::optional<std::string> read_source_text(const std::string& path);

// The second file that goes by "dir/util.c" is "dir/[with-f]/util.c", after its first function.
std::string unused_source_path(const std::string& path, const SourceCoverage& source,
                               const std::function<bool(const std::string&)>& is_used);
std::string compiled_path(const std::string& path);  // Without such a tag.
std::string describe_namesake(const std::string& tagged_path);

// Both paths are real ones, without tags. Counts play no part.
bool is_same_source(const std::string& known_path, const SourceCoverage& known,
                    const std::string& path, const SourceCoverage& source);

// For two that have the same path, but are not the same: whether the text seems to have changed.
bool is_edited_source(const std::string& path, const SourceCoverage& old,
                      const SourceCoverage& now);

// Adds up what is one source file, and keeps apart what is not.
class SourceMerger {
 public:
  // Returns the sum that the source is now part of.
  SourceCoverage& add(const std::string& path, SourceCoverage source);

  // For sources that come in no useful order: absolute paths go first, so that theirs is the one
  // shown, and those that were told apart before go last, so that they stay apart.
  void add_all(Coverage sources);

  Coverage take();

 private:
  std::string place_of(const std::string& path, const SourceCoverage& source) const;

  Coverage coverage_;
  std::vector<Coverage::node_type> relative_;  // These two wait for take().
  std::vector<Coverage::node_type> tagged_;
  std::map<std::string, std::string> real_paths_;
  std::multimap<std::string, std::string, std::less<>> paths_by_name_;
};

}  // namespace sprof
