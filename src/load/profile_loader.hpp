#pragma once

#include <string>
#include <vector>

#include "formats/detect.hpp"
#include "load/binaries.hpp"

namespace sprof {

// A shell pattern such as rank* gives every file of each recording, which must count once.
std::vector<std::string> without_companions(std::vector<std::string> paths);

// Reads profiles of every kind, and finds what belongs with them: a companion, a checkpoint, or
// the executable of a gmon file.
class ProfileLoader {
 public:
  ProfileLoader(ReadOptions options, bool uses_debuginfod)
      : options_(std::move(options)), binaries_(uses_debuginfod) {}

  // Takes the ELF files among `paths`, and gives the rest.
  std::vector<std::string> take_binaries(const std::vector<std::string>& paths);

  Profile load_sum(const std::vector<std::string>& paths);
  Binaries& binaries() { return binaries_; }

 private:
  Profile load(const std::string& path);
  Profile load_file(const std::string& path);
  Profile load_gmon(const std::string& path, std::string_view bytes);

  ReadOptions options_;
  Binaries binaries_;
};

}  // namespace sprof
