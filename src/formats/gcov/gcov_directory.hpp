#pragma once

#include <map>
#include <string>
#include <vector>

#include "formats/gcov/gcov_files.hpp"

namespace sprof {

// A directory of gcno and gcda pairs, one for each source file, and an lcov.info of them all. Any
// number of recordings may add to it at once.
class GcovDirectory {
 public:
  // Makes the directory. One that cannot be written is an Error.
  GcovDirectory(const std::string& path, GcovVersion version, const GcovPrefix& prefix);

  // Makes the files hold `now` in place of `written`, which this recording added earlier, and
  // brings `written` up to date. Returns a line for each file that was set aside or renamed.
  std::vector<std::string> update(const Coverage& now, Coverage& written,
                                  const CoverageCaveats& caveats);

  const std::string& path() const { return data_directory_; }

 private:
  Coverage read_sources();
  void place_sources(const Coverage& now, const Coverage& held, std::vector<std::string>& messages);
  std::string stem_for(const std::string& source_path) const;
  SourceCoverage merge(const std::string& source_path, SourceCoverage held,
                       const SourceCoverage& now, const SourceCoverage& written,
                       std::vector<std::string>& messages) const;
  void write_pair(const std::string& stem, const GcovPair& pair) const;
  void write_summary(Coverage held) const;

  std::string notes_directory_;
  std::string data_directory_;  // Another one only under GCOV_PREFIX.
  GcovVersion version_;
  std::map<std::string, std::string> places_;  // From this recording's paths to the directory's.
  std::map<std::string, size_t> sound_pairs_;  // By source, a hash of what read_sources() saw.
};

}  // namespace sprof
