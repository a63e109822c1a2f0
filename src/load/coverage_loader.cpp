#include "load/coverage_loader.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "formats/gcov/gcov_caveats.hpp"
#include "formats/gcov/gcov_files.hpp"
#include "load/perf_data.hpp"
#include "profile/coverage/coverage_sources.hpp"
#include "symbols/names.hpp"

namespace sprof {
namespace {

bool is_coverage_directory(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error) && !is_perf_data_file(path);
}

bool is_gcov_file_name(const std::string& path) {
  return path.ends_with(".gcda") || path.ends_with(".gcno");
}

std::set<std::string> gcov_stems_of(const std::vector<std::string>& paths) {
  std::set<std::string> stems;
  for (const std::string& path : paths) {
    if (is_coverage_directory(path)) {
      const std::vector<std::string> found = find_gcov_stems(path, GcovSearch::Below);
      if (found.empty()) {
        throw Error(
            "{} is a directory without gcda files; name a profile, or record coverage with "
            "'sprof run --coverage'",
            path);
      }
      stems.insert(found.begin(), found.end());
    } else if (!is_gcov_file_name(path)) {
      throw UsageError("{} is no coverage, and profiles cannot be reported together with it", path);
    } else if (!read_gcov_file(path)) {
      throw Error("cannot read {}: {}", path, errno_text(ENOENT));
    } else {
      stems.insert(path.substr(0, path.rfind('.')));
    }
  }
  return stems;
}

std::chrono::system_clock::time_point last_written(const std::set<std::string>& stems) {
  int64_t latest = 0;
  for (const std::string& stem : stems) {
    for (const char* extension : {".gcno", ".gcda"}) {
      latest = std::max(latest, version_of_regular_file(stem + extension).value_or(0));
    }
  }
  return std::chrono::system_clock::time_point(std::chrono::nanoseconds(latest) +
                                               std::chrono::seconds(1));
}

std::string readable_function_name(std::string_view names) {
  std::string text;
  for (size_t at = 0; (at = names.find(kMergedNameSeparator)) != names.npos;) {
    text += readable_name(names.substr(0, at)).append(kMergedNameSeparator);
    names.remove_prefix(at + kMergedNameSeparator.size());
  }
  return text + readable_name(names);
}

Coverage merge_gcov_pairs(const std::set<std::string>& stems) {
  SourceMerger merger;
  for (const std::string& stem : stems) merger.add_all(load_gcov_pair(stem));
  Coverage coverage = merger.take();
  for (auto& [path, source] : coverage) {
    for (const auto& [key, function] : std::exchange(source.functions, {})) {
      source.add_function({key.line, readable_function_name(key.name)}, function);
    }
  }
  return coverage;
}

std::set<std::string> caveats_of(const std::set<std::string>& stems, const Coverage& coverage) {
  std::set<std::string> directories;
  for (const std::string& stem : stems) {
    directories.insert(std::filesystem::absolute(stem).parent_path());
  }
  std::set<std::string> caveats;
  for (const std::string& directory : directories) {
    for (auto& module : read_caveats(directory)) caveats.merge(module.second.lines);
  }
  for (const auto& [path, source] : coverage) {
    if (compiled_path(path) != path) caveats.insert(describe_namesake(path));
  }
  return caveats;
}

}  // namespace

bool names_coverage(const std::vector<std::string>& paths) {
  return std::any_of(paths.begin(), paths.end(), [](const std::string& path) {
    return is_gcov_file_name(path) || is_coverage_directory(path);
  });
}

LoadedCoverage load_coverage(const std::vector<std::string>& paths) {
  const std::set<std::string> stems = gcov_stems_of(paths);
  LoadedCoverage loaded{.coverage = merge_gcov_pairs(stems), .written = last_written(stems)};
  if (loaded.coverage.empty()) throw Error("{} covers no line of code", paths[0]);
  loaded.caveats = caveats_of(stems, loaded.coverage);
  return loaded;
}

}  // namespace sprof
