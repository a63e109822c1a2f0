#pragma once

#include <set>
#include <string>
#include <vector>

#include "formats/gcov_files.hpp"

namespace sprof {

// A directory of gcno and gcda pairs, one for each source file, and an lcov.info of them all. Any
// number of recordings may add to it at once.
class GcovDirectory {
 public:
  // Makes the directory. One that cannot be written is an Error.
  GcovDirectory(const std::string& path, GcovVersion version, const GcovPrefix& prefix);

  // Makes the files hold `now` in place of `written`, which this recording added earlier, and
  // brings `written` up to date. Returns a line for each file that was set aside.
  std::vector<std::string> update(const Coverage& now, Coverage& written);

  const std::string& path() const { return data_directory_; }

 private:
  std::string stem_for(const std::string& source_path) const;
  SourceCoverage merge(const std::string& stem, const std::string& source_path,
                       const SourceCoverage& now, const SourceCoverage& written,
                       std::vector<std::string>& messages) const;
  void write_pair(const std::string& stem, const GcovPair& pair) const;
  void write_summary(Coverage all, const std::set<std::string>& stems) const;

  std::string notes_directory_;
  std::string data_directory_;  // Another one only under GCOV_PREFIX.
  GcovVersion version_;
};

}  // namespace sprof
