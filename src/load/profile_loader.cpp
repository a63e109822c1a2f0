#include "load/profile_loader.hpp"

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/progress.hpp"
#include "formats/gmon/gmon.hpp"
#include "formats/profile_files.hpp"
#include "load/perf_data.hpp"
#include "profile/merge.hpp"

namespace sprof {

std::vector<std::string> ProfileLoader::take_binaries(const std::vector<std::string>& paths) {
  std::vector<std::string> others;
  for (const std::string& path : paths) {
    if (std::shared_ptr<Binary> binary = binaries_.open(path)) {
      binaries_.add_named(std::move(binary));
    } else {
      others.push_back(path);
    }
  }
  return others;
}

std::vector<std::string> without_companions(std::vector<std::string> paths) {
  const auto resolved = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::canonical(path, ignored);
  };
  std::set<std::filesystem::path> implied;
  for (const std::string& path : paths) {
    if (paths.size() == 1 || !written_by_sprof(path)) continue;
    implied.insert({resolved(companion_path(path)), resolved(checkpoint_path(path))});
  }
  implied.erase(std::filesystem::path());  // Files that do not exist.
  std::erase_if(paths, [&](const std::string& path) { return implied.contains(resolved(path)); });
  return paths;
}

Profile ProfileLoader::load_sum(const std::vector<std::string>& paths) {
  ProfileSum sum;
  const std::vector<std::string> files = without_companions(paths);
  Progress progress(fmt::format("adding up {} files", files.size()), files.size());
  for (const std::string& path : files) {
    Profile profile = load(path);
    if (files.size() > 1) progress.step();
    binaries_.match(profile);
    try {
      sum.add(std::move(profile), path);
    } catch (const Error& error) {
      throw Error("cannot add {}: {}", path, error.what());
    }
  }
  return sum.take();
}

Profile ProfileLoader::load(const std::string& path) {
  const std::string checkpoint = checkpoint_path(path);
  const auto file_time = version_of_regular_file(path);
  const auto checkpoint_time = version_of_regular_file(checkpoint);
  if (checkpoint_time && checkpoint_time >= file_time) {
    Profile profile = load_file(checkpoint);
    profile.recording.is_checkpoint = true;
    profile.recording.notes.push_back(
        !file_time ? fmt::format("read {}, since there is no {}", checkpoint, path)
                   : fmt::format("read {}, which is newer than {}; name {} for the older recording",
                                 checkpoint, path, companion_path(path)));
    return profile;
  }
  if (path != "-" && access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
    if (version_of_regular_file(companion_path(path))) return load_file(companion_path(path));
    throw Error(
        "cannot read {}: No such file or directory; name a profile, or record one with "
        "'sprof run COMMAND'",
        path);
  }
  Profile profile = load_file(path);
  if (checkpoint_time) {
    profile.recording.notes.push_back(
        fmt::format("an earlier, unfinished recording left {}", checkpoint));
  }
  return profile;
}

Profile ProfileLoader::load_file(const std::string& path) try {
  if (is_perf_data_file(path)) return read_perf_data_file(path, options_);  // Of any size.
  const std::string bytes = read_profile_bytes(path);
  if (is_perf_data(bytes)) return read_perf_data(bytes, options_);
  std::optional<Profile> profile = read_named_profile(bytes, options_);
  return profile ? std::move(*profile) : load_gmon(path, bytes);
} catch (const Error& error) {
  throw Error("cannot read {}: {}", path, error.what());
}

Profile ProfileLoader::load_gmon(const std::string& path, std::string_view bytes) {
  const std::string run_id = run_id_of_gmon(bytes);
  if (run_id.empty()) return binaries_.read_gmon(path, bytes);

  const std::string companion = companion_path(path);
  std::string problem = fmt::format("its companion {} is missing", companion);
  if (version_of_regular_file(companion)) {
    check_gmon_is_whole(bytes);
    try {
      std::optional<Profile> profile = read_named_profile(read_profile_bytes(companion), options_);
      if (profile && profile->recording.run_id == run_id) return std::move(*profile);
    } catch (const Error& error) {
      throw Error("its companion {}: {}", companion, error.what());
    }
    problem = fmt::format("{} is from another recording", companion);
  }
  try {
    Profile profile = binaries_.read_gmon(path, bytes);
    profile.recording.notes.push_back(problem + ", so there are no stacks");
    return profile;
  } catch (const Error& error) {
    throw Error("{}, and {}", problem, error.what());
  }
}

}  // namespace sprof
