#include "worker/output_files.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/text.hpp"

namespace sprof {

Rescue rescue_profile(const Profile& profile, const std::string& path, const Error& cause) {
  for (const std::string& place : rescue_directories()) {
    // Of its own, since others may write in these places.
    std::string directory = place + "/sprof-XXXXXX";
    if (mkdtemp(directory.data()) == nullptr) continue;
    try {
      const SavedFiles saved =
          save_profile(profile, fmt::format("{}/{}", directory, file_name(path)), {});
      return {saved, Error("{}; the profile is in {} instead", cause.what(), saved.gmon)};
    } catch (const Error&) {
      rmdir(directory.c_str());
    }
  }
  return {{}, Error("{}; no temporary directory would take the profile either", cause.what())};
}

OutputFiles::OutputFiles(std::string pattern, pid_t pid, bool numbers_all)
    : pattern_(std::move(pattern)), pid_(pid), numbers_all_(numbers_all) {
  if (numbers_all && is_stream(expand(false))) {
    throw Error("--every writes several files, and {} is not one; name a file with -o", pattern_);
  }
  check_output_writable(final_path());
  version_at_start_ = version_of_regular_file(final_path());
}

std::string OutputFiles::expand(bool is_numbered) const {
  utsname system{};
  uname(&system);
  std::string path;
  for (size_t index = 0; index < pattern_.size(); ++index) {
    const char letter = pattern_[index] == '%' ? pattern_[index + 1] : '\0';
    switch (letter) {
      case 'p': path += std::to_string(pid_); break;
      case 'h': path += system.nodename; break;
      case 'n': path += std::to_string(number_); break;
      case '%': path += '%'; break;
      default: path += pattern_[index]; continue;
    }
    is_numbered = is_numbered && letter != 'n';
    ++index;
  }
  return is_numbered ? fmt::format("{}.{}", path, number_) : path;
}

std::string OutputFiles::final_path() const {
  return expand(numbers_all_);
}

std::string OutputFiles::take_numbered_path() {
  std::string path = expand(true);
  ++number_;
  return path;
}

void OutputFiles::make_way_for_target() {
  if (!version_at_start_ || std::exchange(previous_is_set_aside_, true)) return;
  set_aside_previous(final_path());
}

std::optional<std::string> OutputFiles::keep_file_of_target() {
  const std::string path = final_path();
  const auto version = version_of_regular_file(path);
  if (!version || version == version_at_start_ || numbers_all_ || written_by_sprof(path)) {
    return std::nullopt;
  }
  const std::string kept = path + ".target";
  if (std::rename(path.c_str(), kept.c_str()) != 0) {
    throw Error("cannot keep the target's own {} as {}: {}", path, kept, errno_text(errno));
  }
  return fmt::format("the target wrote {} itself; that file is kept as {}", path, kept);
}

SavedFiles OutputFiles::save_final(const Profile& profile) {
  return save_profile(profile, final_path(),
                      {.keep_previous_as_old = !std::exchange(previous_is_set_aside_, true)});
}

}  // namespace sprof
