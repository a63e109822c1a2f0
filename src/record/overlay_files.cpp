#include "record/overlay_files.hpp"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <chrono>
#include <sstream>

#include "base/file_descriptor.hpp"

namespace sprof {
namespace {

struct OverlayMount {
  std::string subtree;  // Of the overlay; empty unless only a part of it is mounted here.
  std::string place;
  std::string upper_layer;
};

// mountinfo writes a space as \040.
std::string without_octal_escapes(const std::string& field) {
  std::string text;
  for (size_t at = 0; at < field.size(); ++at) {
    const bool is_escape = field[at] == '\\' && at + 3 < field.size();
    text += is_escape ? static_cast<char>(std::strtol(field.substr(at + 1, 3).c_str(), nullptr, 8))
                      : field[at];
    if (is_escape) at += 3;
  }
  return text;
}

std::vector<OverlayMount> overlay_mounts(const std::string& mountinfo) {
  constexpr std::string_view kUpper = ",upperdir=";
  const auto directory = [](const std::string& field) {
    return field == "/" ? "" : without_octal_escapes(field);
  };
  std::vector<OverlayMount> mounts;
  std::istringstream lines(mountinfo);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(" - overlay ") == std::string::npos) continue;
    std::string skipped;
    std::string subtree;
    std::string place;
    std::istringstream(line) >> skipped >> skipped >> skipped >> subtree >> place;
    const size_t option = line.find(kUpper);
    const std::string upper =
        option == std::string::npos ? "" : line.substr(option + kUpper.size());
    mounts.push_back(
        {directory(subtree), directory(place), directory(upper.substr(0, upper.find(',')))});
  }
  return mounts;
}

// With `xino`, the overlay keeps the number of the layer in the high bits.
bool is_inode_of_layer(const struct stat& file, uint64_t inode) {
  constexpr uint64_t kLowBits = (uint64_t{1} << 48) - 1;
  return (file.st_ino & kLowBits) == (inode & kLowBits);
}

bool is_on_overlay(const std::string& path) {
  struct statfs system {};
  return statfs(path.c_str(), &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC;
}

// A file that was copied to the upper layer goes on showing the inode that it had below. It is
// still the recorded one if it is the program, or has not been changed while records wait in a
// ring.
bool may_be_copied_up(pid_t tid, const struct stat& file) {
  constexpr std::chrono::seconds kOldestRecord(2);
  struct stat program {};
  const bool is_program = stat(proc_path(tid, "exe").c_str(), &program) == 0 &&
                          program.st_dev == file.st_dev && program.st_ino == file.st_ino;
  const auto changed = std::chrono::system_clock::from_time_t(file.st_ctime);
  return is_program || std::chrono::system_clock::now() - changed > kOldestRecord;
}

Mapping renamed(Mapping mapping, std::string path, const struct stat& file) {
  mapping.path = std::move(path);
  mapping.inode = file.st_ino;
  return mapping;
}

std::optional<Mapping> among_live_mappings(pid_t tid, const Mapping& recorded) {
  for (const Mapping& live : read_mappings(tid)) {
    const bool is_in_its_place =
        live.range.overlaps(recorded.range) &&
        live.range.start - live.file_offset == recorded.range.start - recorded.file_offset;
    if (!is_in_its_place || !live.path.ends_with(recorded.path)) continue;
    const std::string path = proc_path(tid, "root") + live.path;
    struct stat file {};
    if (stat(path.c_str(), &file) != 0 || !is_on_overlay(path)) continue;
    if (is_inode_of_layer(file, recorded.inode) ||
        (is_inode_of_layer(file, live.inode) && live.device != recorded.device &&
         may_be_copied_up(tid, file))) {
      return renamed(recorded, live.path, file);
    }
  }
  return std::nullopt;
}

// For a process that has ended or unloaded the file. Our own mounts may well be the same as its.
std::optional<Mapping> among_mounts(pid_t tid, const Mapping& recorded) {
  const std::optional<std::string> its_mounts = read_file(proc_path(tid, "mountinfo"));
  const std::string root = its_mounts ? proc_path(tid, "root") : "";
  for (const OverlayMount& mount :
       overlay_mounts(its_mounts ? *its_mounts : read_file("/proc/self/mountinfo").value_or(""))) {
    if (!recorded.path.starts_with(mount.subtree + "/")) continue;
    const std::string path = mount.place + recorded.path.substr(mount.subtree.size());
    struct stat file {};
    if (stat((root + path).c_str(), &file) != 0 || !is_on_overlay(root + path)) continue;
    struct stat upper {};
    const bool is_in_upper_layer = !mount.upper_layer.empty() &&
                                   stat((mount.upper_layer + recorded.path).c_str(), &upper) == 0;
    if (is_in_upper_layer ? upper.st_ino == recorded.inode && version_of(upper) == version_of(file)
                          : is_inode_of_layer(file, recorded.inode)) {
      return renamed(recorded, path, file);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Mapping> as_seen_through_overlay(pid_t tid, const Mapping& mapping) {
  std::optional<Mapping> seen = among_live_mappings(tid, mapping);
  return seen ? seen : among_mounts(tid, mapping);
}

}  // namespace sprof
