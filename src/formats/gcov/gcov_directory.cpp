#include "formats/gcov/gcov_directory.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/staged_file.hpp"
#include "base/text.hpp"
#include "formats/gcov/gcov_caveats.hpp"
#include "formats/gcov/lcov.hpp"
#include "formats/gzip.hpp"
#include "profile/coverage/coverage_sources.hpp"

namespace sprof {
namespace {

constexpr const char* kLockName = "/.sprof.lock";

bool is_compilers_file(const std::string& path) try {
  const std::optional<std::string> bytes = read_gcov_file(path);
  return bytes && is_from_compiler(read_gcno(*bytes, GcnoLines::Skip));
} catch (const Error&) {
  return false;
}

enum class BuildKinship { Unrelated, Same, Rebuilt };

BuildKinship kinship_of(const SourceCoverage& old, const SourceCoverage& now) {
  std::set<uint32_t> programs;
  std::set<uint32_t> builds;
  for (const auto& function : now.functions) {
    programs.insert(function.second.program);
    builds.insert(function.second.build);
  }
  BuildKinship kinship = BuildKinship::Unrelated;
  for (const auto& function : old.functions) {
    if (builds.contains(function.second.build)) {
      kinship = BuildKinship::Same;
    } else if (programs.contains(function.second.program)) {
      return BuildKinship::Rebuilt;
    }
  }
  return kinship;
}

// Counts may be added up if they are of the same build, or of different programs that compiled the
// same text in the same way, as the tests of one library do.
bool may_be_added(const SourceCoverage& old, const SourceCoverage& now) {
  const BuildKinship kinship = kinship_of(old, now);
  return kinship == BuildKinship::Same ||
         (kinship == BuildKinship::Unrelated && old.stamp == now.stamp && now.stamp != 0);
}

using HeldSource = Coverage::value_type;

// Ever weaker reasons why a recording's source belongs in the pair that holds `old`.
bool is_another_run(const HeldSource& old, const HeldSource& now) {
  const auto is_held = [&](const auto& each) { return old.second.functions.contains(each.first); };
  return old.first == now.first && kinship_of(old.second, now.second) == BuildKinship::Same &&
         std::any_of(now.second.functions.begin(), now.second.functions.end(), is_held);
}

bool holds_same_source(const HeldSource& old, const HeldSource& now) {
  return is_same_source(real_source_path(compiled_path(old.first)), old.second,
                        compiled_path(now.first), now.second);
}

bool is_same_text(const HeldSource& old, const HeldSource& now) {
  return may_be_added(old.second, now.second) && holds_same_source(old, now);
}

bool is_later_version(const HeldSource& old, const HeldSource& now) {
  const std::string path = compiled_path(now.first);
  return real_source_path(compiled_path(old.first)) == path &&
         (holds_same_source(old, now) || is_edited_source(path, old.second, now.second));
}

bool is_from_rebuilt_program(const HeldSource& old, const HeldSource& now) {
  return compiled_path(old.first) == compiled_path(now.first) &&
         kinship_of(old.second, now.second) == BuildKinship::Rebuilt;
}

struct PairBytes {
  explicit PairBytes(const std::string& stem)
      : notes(read_gcov_file(stem + ".gcno")), data(read_gcov_file(stem + ".gcda").value_or("")) {}

  size_t hash() const {
    const std::hash<std::string_view> of;
    return 31 * of(notes ? std::string_view(*notes) : "") + of(data);
  }

  std::optional<std::string> notes;
  std::string data;
};

// It has one source.
Coverage read_own_pair(const PairBytes& bytes) {
  if (!bytes.notes) throw Error("it has no gcno file");
  const GcovPair pair{read_gcno(*bytes.notes), read_gcda(bytes.data)};
  Coverage coverage = from_gcov_pair(pair);
  if (coverage.size() != 1) throw Error("it is of another source");
  if (pair.data.has_leftovers) throw Error("it goes on after its end mark");
  if (pair.data.functions.size() != pair.notes.functions.size()) throw Error("it is cut short");
  return coverage;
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
  const uint32_t hash = crc32_of(source_path);
  std::string stem = fmt::format("{}/{}.{:08x}", data_directory_,
                                 file_name(source_path).substr(0, kLongestName), hash);
  while (is_compilers_file(stem + ".gcno")) stem += "-sprof";
  return stem;
}

Coverage GcovDirectory::read_sources() {
  Coverage held;
  sound_pairs_.clear();
  for (const std::string& stem : find_gcov_stems(data_directory_, GcovSearch::DirectoryOnly)) {
    if (is_compilers_file(stem + ".gcno")) continue;
    try {
      const PairBytes bytes(stem);
      Coverage own = read_own_pair(bytes);
      const auto added = held.insert(own.extract(own.begin()));
      if (added.inserted) sound_pairs_[added.position->first] = bytes.hash();
      continue;
    } catch (const Error&) {
      // What can be read of it still tells where its source belongs.
    }
    try {
      held.merge(load_gcov_pair(stem));
    } catch (const Error&) {
      continue;  // It is named and set aside when its own program next runs.
    }
  }
  return held;
}

// Earlier runs may know a file by another path, or another file by this path.
void GcovDirectory::place_sources(const Coverage& now, const Coverage& held,
                                  std::vector<std::string>& messages) {
  std::set<std::string> taken;
  for (const auto& place : places_) taken.insert(place.second);
  std::multimap<std::string_view, const HeldSource*> by_name;
  for (const HeldSource& old : held) by_name.emplace(file_name(old.first), &old);
  for (const auto belongs :
       {is_another_run, is_same_text, is_later_version, is_from_rebuilt_program}) {
    for (const HeldSource& source : now) {
      const auto [first, last] = by_name.equal_range(file_name(source.first));
      for (auto old = first; old != last && !places_.contains(source.first); ++old) {
        if (taken.contains(old->second->first) || !belongs(*old->second, source)) continue;
        taken.insert(places_[source.first] = old->second->first);
      }
    }
  }
  const auto is_used = [&](const std::string& p) { return held.contains(p) || taken.contains(p); };
  for (const auto& [path, source] : now) {
    if (places_.contains(path)) continue;
    const std::string place =
        is_used(path) ? unused_source_path(compiled_path(path), source, is_used) : path;
    if (place != path) messages.push_back(describe_namesake(place));
    taken.insert(places_[path] = place);
  }
}

std::vector<std::string> GcovDirectory::update(const Coverage& now, Coverage& written,
                                               const CoverageCaveats& caveats) {
  make_directories(data_directory_);
  const FileDescriptor lock = open_locked(data_directory_ + kLockName);
  std::vector<std::string> messages;
  add_caveats(data_directory_, caveats);
  Coverage held = read_sources();
  place_sources(now, held, messages);
  for (const auto& [path, source] : now) {
    const std::string& place = places_.at(path);
    held[place] = merge(place, std::move(held[place]), source, written[path], messages);
    written[path] = source;
  }
  write_summary(std::move(held));
  return messages;
}

SourceCoverage GcovDirectory::merge(const std::string& source_path, SourceCoverage held,
                                    const SourceCoverage& now, const SourceCoverage& written,
                                    std::vector<std::string>& messages) const {
  const std::string stem = stem_for(source_path);
  SourceCoverage sum;
  FileDescriptor lock;
  if (access((stem + ".gcda").c_str(), F_OK) == 0) {
    lock = open_locked(stem + ".gcda");
    try {
      // Parsing is most of an update, so it is not done twice.
      const PairBytes bytes(stem);
      const auto sound = sound_pairs_.find(source_path);
      if (sound != sound_pairs_.end() && sound->second == bytes.hash()) {
        sum = std::move(held);
      } else {
        Coverage own = read_own_pair(bytes);
        if (!own.contains(source_path)) throw Error("it is of another source");
        sum = std::move(own.begin()->second);
      }
      if (!may_be_added(sum, now)) throw Error("it is of another build, or another kind of counts");
    } catch (const Error& error) {
      messages.push_back(set_aside(stem, error.what()));
      sum = {};
    }
  }
  // Files that were removed or set aside have taken with them what was written earlier.
  const bool holds_written = !sum.lines.empty();
  sum.add(now);
  if (holds_written) sum.subtract(written);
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

void GcovDirectory::write_summary(Coverage held) const {
  SourceMerger merger;
  merger.add_all(std::move(held));
  replace_file(data_directory_ + "/lcov.info", write_lcov(merger.take()));
}

}  // namespace sprof
