#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/error.hpp"
#include "formats/profile_files.hpp"

namespace sprof {

struct Rescue {
  SavedFiles saved;  // Empty if no place would take it.
  Error error;       // The first one, and what became of the profile.
};

// Puts a profile that could not be saved as `path` in a temporary directory instead.
Rescue rescue_profile(const Profile& profile, const std::string& path, const Error& cause);

// The names of one recording's files, and what becomes of files that already have them.
class OutputFiles {
 public:
  // Finds out at once whether the first file can be written.
  OutputFiles(std::string pattern, pid_t pid, bool numbers_all);

  std::string final_path() const;
  std::string take_numbered_path();

  // For a target that is going to write gmon.out itself, over the previous profile.
  void make_way_for_target();

  // Moves a file that the target wrote under our name out of the way; gives a note if it did.
  std::optional<std::string> keep_file_of_target();

  SavedFiles save_final(const Profile& profile);

 private:
  std::string expand(bool is_numbered) const;

  std::string pattern_;
  pid_t pid_;
  bool numbers_all_;
  unsigned number_ = 1;
  bool previous_is_set_aside_ = false;
  std::optional<int64_t> version_at_start_;
};

}  // namespace sprof
