#include "formats/detect.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/file_descriptor.hpp"
#include "formats/folded.hpp"
#include "formats/gmon/gmon.hpp"
#include "formats/gzip.hpp"
#include "formats/import/gperftools.hpp"
#include "formats/import/other_text.hpp"
#include "formats/import/perf_script.hpp"
#include "formats/pprof/pprof.hpp"
#include "profile/limits.hpp"

namespace sprof {
namespace {

constexpr const char* kReadable =
    "sprof reads its own recordings, gmon, pprof, folded text, perf's files and gperftools' CPU "
    "profiles";

// Files that people reasonably try, and what to do with them.
constexpr std::array<std::pair<std::string_view, const char*>, 11> kOtherFormats = {{
    {"2ELIFREP", "it is perf's data from a big-endian machine; save the output of 'perf script'"},
    {"\x7f"
     "ELF",
     "it is an ELF file for another processor, or a damaged one"},
    {"\x28\xb5\x2f\xfd", "it is compressed with zstd; decompress it first"},
    {"\xfd"
     "7zXZ",
     "it is compressed with xz; decompress it first"},
    {"PK\x03\x04", "it is a zip archive; unpack it first"},
    {{"FLR\0", 4}, "it is a Java Flight Recorder file; convert it with 'jfrconv -o collapsed'"},
    {"# callgrind format", "it is callgrind's output; open it with callgrind_annotate"},
    {"{\"", "it is JSON, which sprof only writes; name the recording that it came from"},
    {"<!DOCTYPE", "it is a web page; open it in a browser"},
    {"<svg ", "it is a picture; open it in a browser"},
    {"TN:\n", "it is lcov's tracefile; name the directory with the gcda files, or run genhtml"},
}};

// pprof always has an empty string, and so a zero byte; text has none.
bool is_text(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, 16);
  const auto is_control = [](unsigned char byte) { return byte < 9; };
  return bytes.find('\0') == std::string_view::npos &&
         std::none_of(head.begin(), head.end(), is_control);
}

// Whether the first byte could be the tag of a field of pprof's top message.
bool may_be_pprof(std::string_view bytes) {
  const auto tag = static_cast<unsigned char>(bytes[0]);
  const unsigned field = tag >> 3;
  const bool is_message = field <= 6 || field == 11;
  return field >= 1 && field <= 15 && ((tag & 7) == (is_message ? 2 : 0) || tag == (13 << 3 | 2));
}

}  // namespace

std::string read_profile_bytes(const std::string& path) {
  const FileDescriptor file =
      path == "-" ? FileDescriptor(dup(STDIN_FILENO)) : FileDescriptor::open(path, O_RDONLY);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw Error("{}", errno_text(errno));
  const auto check_size = [](size_t size) {
    if (size > kMaxFileBytes) throw Error("it is over the limit of {} MiB", kMaxFileBytes >> 20);
  };
  check_size(static_cast<size_t>(status.st_size));

  std::string bytes;
  bytes.reserve(static_cast<size_t>(status.st_size));
  std::array<char, 65536> chunk;
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), chunk.data(), chunk.size()))) {
    if (count < 0) throw Error("{}", errno_text(errno));
    check_size(bytes.size() + static_cast<size_t>(count));
    bytes.append(chunk.data(), static_cast<size_t>(count));
  }
  return is_gzip(bytes) ? gunzip(bytes, kMaxFileBytes) : bytes;
}

std::optional<Profile> read_named_profile(std::string_view bytes, const ReadOptions& options) {
  if (bytes.empty()) throw Error("it is empty; the program that wrote it may not have finished");
  if (is_tagged_gmon(bytes)) return std::nullopt;
  for (const auto& [magic, advice] : kOtherFormats) {
    if (bytes.starts_with(magic)) throw Error("{}", advice);
  }
  if (is_gperftools_profile(bytes)) return read_gperftools_profile(bytes, options);
  if (is_text(bytes)) {
    if (is_perf_script(bytes)) return read_perf_script(bytes, options);
    try {
      return read_folded(bytes, options.folded_rate, options.sample_type);
    } catch (const Error& error) {
      if (has_two_folded_weights(bytes)) throw;
      refuse_other_tools_text(bytes);
      throw Error("{} ({})", error.what(), kReadable);
    }
  }
  refuse_legacy_pprof(bytes);  // One of its forms ends in binary data.
  if (may_be_pprof(bytes)) {
    try {
      return read_pprof(bytes, options.sample_type);
    } catch (const Error&) {
      if (!may_be_untagged_gmon(bytes)) throw;
    }
  }
  if (may_be_untagged_gmon(bytes)) return std::nullopt;
  throw Error("it is not a profile; {} (in UTF-8, not UTF-16)", kReadable);
}

}  // namespace sprof
