#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file_descriptor.hpp"
#include "formats/gcov/gcov_pair.hpp"

// gcno and gcda files on disk. A "stem" is the path of a pair without the extension.
namespace sprof {

// Where the coverage runtimes put a file, given GCOV_PREFIX and GCOV_PREFIX_STRIP.
struct GcovPrefix {
  GcovPrefix() = default;
  GcovPrefix(const char* prefix, const char* strip);  // Either may be null.

  std::string apply(std::string_view path) const;

  std::string directory;
  long levels_to_strip = 0;
};

// These fail with an Error that names the file.
void make_directories(const std::string& path);
FileDescriptor open_locked(const std::string& path);  // Creates it; waits for the runtimes' lock.
std::string unused_name_beside(const std::string& path);  // PATH.stale, PATH.stale2 and so on.
std::optional<std::string> read_gcov_file(const std::string& path);  // Nothing if it is absent.

// The stems of the gcno and gcda files in a directory, sorted, each once.
enum class GcovSearch { DirectoryOnly, Below };
std::vector<std::string> find_gcov_stems(const std::string& directory, GcovSearch search);

// Without a gcda file, nothing has run.
Coverage load_gcov_pair(const std::string& stem);

}  // namespace sprof
