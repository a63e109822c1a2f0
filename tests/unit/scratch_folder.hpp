#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "tests/unit/catch2.hpp"

namespace sprof {

// A new directory, which lasts as long as this object.
class ScratchFolder {
 public:
  ScratchFolder() { REQUIRE(mkdtemp(path_.data()) != nullptr); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string operator/(const char* name) const { return path_ + "/" + name; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "sprof-unit-XXXXXX";
};

}  // namespace sprof
