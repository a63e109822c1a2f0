#pragma once

#include <string>
#include <string_view>

namespace sprof {

// A file's next contents, whole on disk under a temporary name beside it. Until commit() the old
// file is untouched, so a full disk or a kill loses nothing. Failures are Errors.
class StagedFile {
 public:
  StagedFile(std::string path, std::string_view contents);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  void commit();

 private:
  std::string path_;
  std::string temporary_path_;
};

}  // namespace sprof
