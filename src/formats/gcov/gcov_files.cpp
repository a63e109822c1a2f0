#include "formats/gcov/gcov_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "profile/limits.hpp"

namespace sprof {

GcovPrefix::GcovPrefix(const char* prefix, const char* strip)
    : directory(prefix != nullptr ? prefix : ""),
      levels_to_strip(strip != nullptr ? std::strtol(strip, nullptr, 10) : 0) {}

// Stripping without a prefix leaves a relative path, as in gcc's runtime.
std::string GcovPrefix::apply(std::string_view path) const {
  if (directory.empty() && levels_to_strip <= 0) return std::string(path);
  if (path.starts_with('/')) path.remove_prefix(1);
  for (long level = 0; level < levels_to_strip && path.find('/') != path.npos; ++level) {
    path.remove_prefix(path.find('/') + 1);
  }
  return (directory.empty() ? "." : directory) + "/" + std::string(path);
}

void make_directories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw Error("cannot make the directory {}: {}", path, error.message());
}

// The lock of an open file conflicts with the runtimes' F_SETLKW, but unlike theirs it survives
// our closing another descriptor of the same file.
FileDescriptor open_locked(const std::string& path) {
  FileDescriptor file = FileDescriptor::open(path, O_RDWR | O_CREAT);
  if (!file) throw Error("cannot write {}: {}", path, errno_text(errno));
  struct flock lock {};
  lock.l_type = F_WRLCK;
  while (fcntl(file.get(), F_OFD_SETLKW, &lock) != 0) {
    if (errno != EINTR) throw Error("cannot lock {}: {}", path, errno_text(errno));
  }
  return file;
}

std::string unused_name_beside(const std::string& path) {
  std::string name = path + ".stale";
  struct stat status {};
  for (int number = 2; lstat(name.c_str(), &status) == 0; ++number) {
    name = fmt::format("{}.stale{}", path, number);
  }
  return name;
}

std::optional<std::string> read_gcov_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) throw Error("cannot read {}: it is no regular file", path);
    if (static_cast<size_t>(status.st_size) > kMaxFileBytes) {
      throw Error("cannot read {}: it is larger than {} MiB", path, kMaxFileBytes >> 20);
    }
  }
  std::optional<std::string> bytes = read_file(path);
  if (!bytes && errno != ENOENT) throw Error("cannot read {}: {}", path, errno_text(errno));
  return bytes;
}

std::vector<std::string> find_gcov_stems(const std::string& directory, GcovSearch search) {
  namespace fs = std::filesystem;
  std::set<std::string> stems;
  std::error_code error;
  fs::recursive_directory_iterator entry(directory, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
    if (search == GcovSearch::DirectoryOnly) entry.disable_recursion_pending();
    const std::string path = entry->path();
    if (path.ends_with(".gcno") || path.ends_with(".gcda")) {
      stems.insert(path.substr(0, path.size() - 5));
    }
  }
  if (error) throw Error("cannot read the directory {}: {}", directory, error.message());
  return {stems.begin(), stems.end()};
}

Coverage load_gcov_pair(const std::string& stem) {
  std::string path = stem + ".gcno";
  const std::optional<std::string> notes = read_gcov_file(path);
  const std::optional<std::string> data = read_gcov_file(stem + ".gcda");
  if (!notes && !data) throw Error("cannot read {}.gcda: {}", stem, errno_text(ENOENT));
  if (!notes) throw Error("{0}.gcda means nothing without {0}.gcno; copy that beside it", stem);
  try {
    GcovPair pair{read_gcno(*notes)};
    pair.data.stamp = pair.notes.stamp;
    path = stem + ".gcda";
    if (data) pair.data = read_gcda(*data);
    return from_gcov_pair(pair);
  } catch (const Error& error) {
    throw Error("cannot use {}: {}", path, error.what());
  }
}

}  // namespace sprof
