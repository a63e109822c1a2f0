#pragma once

#include <string>
#include <string_view>

#include "profile/profile.hpp"

namespace sprof {

struct ReadOptions {
  std::string sample_type;  // See read_pprof and read_folded.
  double folded_rate = 0;   // See read_folded. Also for perf's samples that have no period.
};

// The bytes of a file, or of standard input for "-", within the limit and no longer compressed.
std::string read_profile_bytes(const std::string& path);

// Reads the formats that name their own functions or modules. Gives nothing for gmon, which needs
// its executable. Anything else is an Error that says what the file seems to be.
std::optional<Profile> read_named_profile(std::string_view bytes, const ReadOptions& options);

}  // namespace sprof
