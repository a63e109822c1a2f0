#include "base/file_descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/shortage.hpp"

namespace sprof {

FileDescriptor FileDescriptor::open(const std::string& path, int flags, unsigned mode) {
  int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (descriptor < 0 && draw_on_reserve(errno)) {
    descriptor = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  }
  return FileDescriptor(descriptor);
}

void FileDescriptor::close() {
  if (descriptor_ < 0) return;
  // Callers report errno after a descriptor has gone out of scope.
  const int saved_errno = errno;
  ::close(std::exchange(descriptor_, -1));
  errno = saved_errno;
}

bool FileDescriptor::is_readable_within(std::chrono::milliseconds limit) const {
  pollfd readable{.fd = descriptor_, .events = POLLIN};
  return TEMP_FAILURE_RETRY(poll(&readable, 1, static_cast<int>(limit.count()))) > 0;
}

Pipe Pipe::create() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw Error("cannot create a pipe: {}", errno_text(errno));
  }
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

size_t descriptor_limit() {
  constexpr size_t kUsualLimit = 1024;
  rlimit files{};
  return getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : kUsualLimit;
}

void allow_all_descriptors() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void make_room_for_descriptors() {
  constexpr size_t kRoom = 4096;
  const auto highest = static_cast<int>(std::min(descriptor_limit(), kRoom) - 1);
  const FileDescriptor copy(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, highest));
}

int64_t version_of(const struct stat& file) {
  return file.st_mtim.tv_sec * 1'000'000'000 + file.st_mtim.tv_nsec;
}

std::optional<int64_t> version_of_regular_file(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  return version_of(file);
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

std::optional<std::string> read_all(int descriptor) {
  std::string bytes;
  std::array<char, 16384> chunk;
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor, chunk.data(), chunk.size()));
    if (count < 0) return std::nullopt;
    if (count == 0) return bytes;
    bytes.append(chunk.data(), static_cast<size_t>(count));
  }
}

std::optional<std::string> read_file(const std::string& path) {
  const FileDescriptor file = FileDescriptor::open(path, O_RDONLY);
  if (!file) return std::nullopt;
  return read_all(file.get());
}

}  // namespace sprof
