#include "formats/profile_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/staged_file.hpp"
#include "base/text.hpp"
#include "formats/gmon/gmon.hpp"
#include "formats/pprof/pprof.hpp"
#include "profile/time/checkpoint.hpp"

namespace sprof {
namespace {

mode_t file_type(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

// Such a file is written through the descriptor: it may be a socket, or another user's pipe, and a
// shell's later output must come after ours.
std::optional<int> descriptor_named_by(const std::string& path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    if (path.starts_with(prefix)) return number_in<int>(path.substr(prefix.size()));
  }
  return std::nullopt;
}

void check_replaceable(const std::string& path) {
  if (const auto descriptor = descriptor_named_by(path)) {
    const int flags = fcntl(*descriptor, F_GETFL);
    if (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY) return;
    throw Error("cannot write {}: it is not open for writing", path);
  }
  if (file_type(path) == S_IFDIR) {
    throw Error("cannot write {}: it is a directory; name a file with -o", path);
  }
  if (file_type(path) != 0 && access(path.c_str(), W_OK) != 0) {
    throw Error("cannot write {}: {}; choose another file with -o", path, errno_text(errno));
  }
}

}  // namespace

bool is_stream(const std::string& path) {
  const mode_t type = file_type(path);
  return descriptor_named_by(path) || (type != 0 && type != S_IFDIR && type != S_IFREG);
}

std::string companion_path(const std::string& path) {
  return path + ".pb.gz";
}

std::string checkpoint_path(const std::string& path) {
  return path + ".partial.pb.gz";
}

void check_output_writable(const std::string& path) {
  if (path.empty()) throw Error("the output file has an empty name; give one with -o");
  check_replaceable(path);
  if (is_stream(path)) return;
  check_replaceable(companion_path(path));
  // The longest name that a recording uses.
  const std::string trial = fmt::format("{}.{}.tmp", checkpoint_path(path), getpid());
  // A full disk still takes an empty file, and some keep a tiny one in its inode. The page comes
  // first, so that running out of memory leaves no file behind.
  const std::string page(kPageSize, ' ');
  const FileDescriptor file = FileDescriptor::open(trial, O_WRONLY | O_CREAT | O_NOFOLLOW);
  const bool is_written = file && write_all(file.get(), page);
  const int cause = errno;
  unlink(trial.c_str());
  if (!is_written && cause != EFBIG) {
    throw Error("cannot write {}: {}; choose another place with -o", path, errno_text(cause));
  }
}

std::vector<std::string> rescue_directories() {
  std::vector<std::string> directories{"/tmp", "/var/tmp", "/dev/shm"};
  const char* chosen = std::getenv("TMPDIR");
  if (chosen != nullptr && *chosen != '\0') directories.insert(directories.begin(), chosen);
  return directories;
}

SavedFiles save_profile(const Profile& profile, const std::string& path, SaveOptions options) {
  const std::optional<ModuleId> program = profile.main_executable();
  SavedFiles saved{.gmon = path, .main_executable = program ? profile.modules[*program].path : ""};
  const std::string run_id = new_run_id();
  const std::string gmon_bytes = write_gmon(profile, program, run_id);
  if (is_stream(path)) {
    write_output(path, gmon_bytes);
    return saved;
  }
  saved.companion = companion_path(path);
  StagedFile gmon(path, gmon_bytes);
  StagedFile companion(saved.companion, write_pprof(profile, run_id));
  if (options.keep_previous_as_old) set_aside_previous(path);
  // Whoever sees the new gmon file will find its companion.
  companion.commit();
  gmon.commit();
  unlink(checkpoint_path(path).c_str());
  return saved;
}

void save_checkpoint(Profile& profile, const std::string& path) {
  if (is_stream(path)) return;
  shorten_for_checkpoint(profile);
  StagedFile(checkpoint_path(path), write_pprof(profile)).commit();
}

void set_aside_previous(const std::string& path) {
  if (is_stream(path) || file_type(path) != S_IFREG) return;
  const std::string old = path + ".old";
  if (std::rename(path.c_str(), old.c_str()) != 0) {
    throw Error("cannot rename {} to {}: {}", path, old, errno_text(errno));
  }
  if (std::rename(companion_path(path).c_str(), companion_path(old).c_str()) != 0) {
    unlink(companion_path(old).c_str());
  }
}

bool written_by_sprof(const std::string& path) {
  if (file_type(path) != S_IFREG) return false;
  const FileDescriptor file = FileDescriptor::open(path, O_RDONLY);
  std::array<char, 20> header{};
  return file && read(file.get(), header.data(), header.size()) > 0 &&
         !run_id_of_gmon({header.data(), header.size()}).empty();
}

void write_output(const std::string& path, std::string_view bytes) {
  check_replaceable(path);
  if (!is_stream(path)) return StagedFile(path, bytes).commit();
  const auto inherited = descriptor_named_by(path);
  const FileDescriptor opened =
      inherited ? FileDescriptor() : FileDescriptor::open(path, O_WRONLY | O_APPEND);
  if ((!inherited && !opened) || !write_all(inherited.value_or(opened.get()), bytes)) {
    throw Error("cannot write {}: {}", path, errno_text(errno));
  }
}

}  // namespace sprof
