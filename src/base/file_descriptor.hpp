#pragma once

#include <sys/stat.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace sprof {

// Owns one file descriptor, or none.
class FileDescriptor {
 public:
  FileDescriptor() = default;
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor() { close(); }

  // Adds O_CLOEXEC. On failure the result is empty and errno says why.
  static FileDescriptor open(const std::string& path, int flags, unsigned mode = 0666);

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }
  void close();

  // Also true at the end of the file, when a read would not block either.
  bool is_readable_within(std::chrono::milliseconds limit) const;

 private:
  int descriptor_ = -1;
};

struct Pipe {
  FileDescriptor read_end;
  FileDescriptor write_end;

  static Pipe create();
};

size_t descriptor_limit();

// Raises the limit on open files as far as it goes. A child inherits that.
void allow_all_descriptors();

// Call it before the first thread starts. From then on, each doubling of the kernel's table of
// descriptors waits for an RCU grace period, which can take tens of milliseconds.
void make_room_for_descriptors();

// When a file was last written, in nanoseconds: what tells its versions apart.
int64_t version_of(const struct stat& file);
std::optional<int64_t> version_of_regular_file(const std::string& path);

// These fail with errno set.
bool write_all(int descriptor, std::string_view bytes);
std::optional<std::string> read_all(int descriptor);
std::optional<std::string> read_file(const std::string& path);

}  // namespace sprof
