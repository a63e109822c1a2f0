#include "base/staged_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"

namespace sprof {

StagedFile::StagedFile(std::string path, std::string_view contents)
    : path_(std::move(path)), temporary_path_(fmt::format("{}.{}.tmp", path_, getpid())) {
  unlink(temporary_path_.c_str());
  const FileDescriptor file = FileDescriptor::open(temporary_path_, O_WRONLY | O_CREAT | O_EXCL);
  if (file && write_all(file.get(), contents)) return;
  const int cause = errno;
  unlink(temporary_path_.c_str());
  throw Error("cannot write {}: {}", path_, errno_text(cause));
}

StagedFile::~StagedFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

void StagedFile::commit() {
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) {
    throw Error("cannot write {}: {}", path_, errno_text(errno));
  }
  temporary_path_.clear();
}

}  // namespace sprof
