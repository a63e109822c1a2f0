#include "formats/gcov_directory.hpp"

#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/staged_file.hpp"
#include "base/text.hpp"
#include "formats/lcov.hpp"

namespace sprof {
namespace {

constexpr const char* kLockName = "/.sprof.lock";

bool is_compilers_file(const std::string& path) try {
  const std::optional<std::string> bytes = read_gcov_file(path);
  return bytes && is_from_compiler(read_gcno(*bytes));
} catch (const Error&) {
  return false;
}

// Counts may be added up if they are of the same build, or of different programs that compiled the
// same text in the same way, as the tests of one library do.
bool may_be_added(const SourceCoverage& old, const SourceCoverage& now) {
  std::set<uint32_t> programs;
  std::set<uint32_t> builds;
  for (const auto& function : now.functions) {
    programs.insert(function.second.program);
    builds.insert(function.second.build);
  }
  bool shares_build = false;
  for (const auto& [line, function] : old.functions) {
    if (builds.contains(function.build)) {
      shares_build = true;
    } else if (programs.contains(function.program)) {
      return false;
    }
  }
  return shares_build || (old.stamp == now.stamp && now.stamp != 0);
}

SourceCoverage read_own_pair(const std::string& stem, const std::string& source_path) {
  const std::optional<std::string> notes = read_gcov_file(stem + ".gcno");
  if (!notes) throw Error("it has no gcno file");
  const GcovPair pair{read_gcno(*notes), read_gcda(read_gcov_file(stem + ".gcda").value_or(""))};
  Coverage coverage = from_gcov_pair(pair);
  if (coverage.size() != 1 || !coverage.contains(source_path)) {
    throw Error("it is of another source");
  }
  if (pair.data.has_leftovers) throw Error("it goes on after its end mark");
  if (pair.data.functions.size() != pair.notes.functions.size()) throw Error("it is cut short");
  return std::move(coverage.begin()->second);
}

std::string set_aside(const std::string& stem, const std::string& reason) {
  const std::string data = stem + ".gcda";
  const std::string kept = unused_name_beside(data);
  if (std::rename(data.c_str(), kept.c_str()) != 0) {
    throw Error("cannot set {} aside: {}", data, errno_text(errno));
  }
  const std::string notes = stem + ".gcno";
  std::rename(notes.c_str(), unused_name_beside(notes).c_str());
  return fmt::format("{} was set aside as {}: {}", data, file_name(kept), reason);
}

void replace_file(const std::string& path, const std::string& contents) {
  if (read_file(path) != contents) StagedFile(path, contents).commit();
}

}  // namespace

GcovDirectory::GcovDirectory(const std::string& path, GcovVersion version, const GcovPrefix& prefix)
    : notes_directory_(path), data_directory_(path), version_(std::move(version)) {
  const std::string marker = std::filesystem::absolute(path + "/x").lexically_normal();
  const std::string moved = prefix.apply(marker);
  if (moved != marker) data_directory_ = moved.substr(0, moved.rfind('/'));
  make_directories(data_directory_);
  open_locked(data_directory_ + kLockName);
}

// The hash keeps apart sources of the same name.
std::string GcovDirectory::stem_for(const std::string& source_path) const {
  constexpr size_t kLongestName = 200;
  const uLong hash =
      crc32_z(0, reinterpret_cast<const Bytef*>(source_path.data()), source_path.size());
  std::string stem = fmt::format("{}/{}.{:08x}", data_directory_,
                                 file_name(source_path).substr(0, kLongestName), hash);
  while (is_compilers_file(stem + ".gcno")) stem += "-sprof";
  return stem;
}

std::vector<std::string> GcovDirectory::update(const Coverage& now, Coverage& written) {
  make_directories(data_directory_);
  const FileDescriptor lock = open_locked(data_directory_ + kLockName);
  std::vector<std::string> messages;
  Coverage merged;
  std::set<std::string> stems;
  for (const auto& [path, source] : now) {
    const std::string stem = stem_for(path);
    stems.emplace(file_name(stem));
    merged[path] = merge(stem, path, source, written[path], messages);
    written[path] = source;
  }
  write_summary(std::move(merged), stems);
  return messages;
}

SourceCoverage GcovDirectory::merge(const std::string& stem, const std::string& source_path,
                                    const SourceCoverage& now, const SourceCoverage& written,
                                    std::vector<std::string>& messages) const {
  SourceCoverage sum;
  FileDescriptor lock;
  if (access((stem + ".gcda").c_str(), F_OK) == 0) {
    lock = open_locked(stem + ".gcda");
    try {
      sum = read_own_pair(stem, source_path);
      if (!may_be_added(sum, now)) throw Error("it is of another build, or another kind of counts");
    } catch (const Error& error) {
      messages.push_back(set_aside(stem, error.what()));
      sum = {};
    }
  }
  sum.add(now);
  sum.subtract(written);
  sum.runs = std::max(sum.runs, 1U);
  write_pair(stem, to_gcov_pair(source_path, sum, version_));
  return sum;
}

void GcovDirectory::write_pair(const std::string& stem, const GcovPair& pair) const {
  const std::string notes = write_gcno(pair.notes);
  StagedFile data(stem + ".gcda", write_gcda(pair.data, GcdaAudience::Tools));
  replace_file(stem + ".gcno", notes);
  data.commit();
  if (notes_directory_ == data_directory_) return;
  // A compiler leaves its notes in place whatever the prefix. That place may be read-only here.
  const std::string in_place = fmt::format("{}/{}.gcno", notes_directory_, file_name(stem));
  try {
    make_directories(notes_directory_);
    if (!is_compilers_file(in_place)) replace_file(in_place, notes);
  } catch (const Error&) {
    return;
  }
}

// Other programs may have left the files of other sources here.
void GcovDirectory::write_summary(Coverage all, const std::set<std::string>& stems) const {
  for (const std::string& stem : find_gcov_stems(data_directory_, GcovSearch::DirectoryOnly)) {
    if (stems.contains(std::string(file_name(stem))) || is_compilers_file(stem + ".gcno")) continue;
    try {
      all.merge(load_gcov_pair(stem));
    } catch (const Error&) {
      continue;  // It is named and set aside when its own program next runs.
    }
  }
  replace_file(data_directory_ + "/lcov.info", write_lcov(all));
}

}  // namespace sprof
