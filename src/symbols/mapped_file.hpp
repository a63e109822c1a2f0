#pragma once

#include <sys/stat.h>

#include <csignal>
#include <memory>
#include <span>
#include <string>

namespace sprof {

// A file's bytes in memory, with no descriptor kept. `cp` over the file truncates it and then shows
// other contents through the mapping: reads give zeroes instead of SIGBUS, has_changed() tells,
// and what was pinned before stays as it was.
class MappedFile {
 public:
  // Null with errno set: to ENOEXEC for what is empty or no regular file. `path` is used only to
  // notice changes.
  static std::unique_ptr<MappedFile> map(int descriptor, std::string path);
  static std::unique_ptr<MappedFile> allocate(size_t size);  // Zeroes, backed by no file.
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<char> bytes() const { return bytes_; }

  // Moves a part into memory of our own, at the same address. False for want of memory.
  bool pin(uint64_t offset, uint64_t size);

  // A build id in the first page identifies the contents better than the time stamp does.
  bool has_changed(bool has_build_id) const;

 private:
  MappedFile() = default;
  static void on_bus_error(int signal, siginfo_t* info, void* context);

  std::span<char> bytes_;
  std::span<char> witness_;  // The first page once more, never pinned.
  std::string first_page_;
  std::string path_;
  struct stat status_ {};
  bool is_all_pinned_ = false;
  volatile sig_atomic_t was_truncated_ = 0;
};

}  // namespace sprof
