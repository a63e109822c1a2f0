#include "report/source.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/unicode.hpp"

namespace sprof {
namespace {

constexpr off_t kLargestSource = 64 << 20;
constexpr size_t kLongestLine = 500;
constexpr size_t kTabStop = 4;
constexpr uint32_t kContextLines = 3;
constexpr uint32_t kShortFunctionLines = 60;  // These are shown whole.

std::vector<std::string> split_source(std::string_view text) {
  text = without_byte_order_mark(text);
  std::vector<std::string> lines(1);
  char previous = 0;
  for (const char character : text) {
    std::string& line = lines.back();
    if (character == '\r' || character == '\n') {
      if (character == '\r' || previous != '\r') lines.emplace_back();
    } else if (line.size() < kLongestLine) {
      line.append(character == '\t' ? kTabStop - line.size() % kTabStop : 1,
                  character == '\t' ? ' ' : character);
    }
    previous = character;
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

// Debug data gives a function's first line but not its last, so look for the closing brace.
uint32_t last_line_of(const std::vector<std::string>& text, uint32_t first, uint32_t last_hit) {
  const size_t indentation = text[first - 1].find_first_not_of(' ');
  for (uint32_t line = last_hit; line <= text.size() && line < first + kShortFunctionLines;
       ++line) {
    const size_t start = text[line - 1].find_first_not_of(' ');
    if (start == std::string::npos || start > indentation) continue;
    const bool is_one_liner = line == first && text[line - 1].ends_with('}');
    if (text[line - 1][start] == '}' || is_one_liner) return line;
  }
  return last_hit + kContextLines;
}

std::set<uint32_t> lines_to_show(const std::map<uint32_t, const LineCost*>& hits,
                                 const std::vector<std::string>& text, uint32_t first) {
  std::set<uint32_t> shown;
  const auto show = [&](uint32_t from, uint32_t to) {
    for (uint32_t line = std::max(from, 1U); line <= to && line <= text.size(); ++line) {
      shown.insert(line);
    }
  };
  for (const auto& hit : hits) shown.insert(hit.first);
  const uint32_t last_hit = hits.rbegin()->first;
  const bool starts_here = first != 0 && first <= hits.begin()->first && last_hit <= text.size();
  if (starts_here && last_hit - first < kShortFunctionLines) {
    show(first, last_line_of(text, first, last_hit));
    return shown;
  }
  if (starts_here) show(first, first + 1);
  for (const auto& hit : hits) {
    show(hit.first - std::min(hit.first, kContextLines), hit.first + kContextLines);
  }
  return shown;
}

}  // namespace

SourceFiles::SourceFiles(const std::vector<std::string>& remappings, const Recording& recording)
    : recorded_(recording.start) {
  for (const std::string& remapping : remappings) {
    const size_t equals = remapping.find('=');
    if (equals == std::string::npos) {
      throw UsageError("--source-map takes OLD=NEW, such as /build/src=., not '{}'", remapping);
    }
    std::string old = remapping.substr(0, equals);
    while (old.ends_with('/')) old.pop_back();
    const std::string replacement = remapping.substr(equals + 1);
    remappings_.emplace_back(old, replacement.empty() ? "." : replacement);
  }
}

const SourceFiles::File& SourceFiles::find(std::string_view recorded_path) {
  if (const auto known = files_.find(recorded_path); known != files_.end()) return known->second;
  std::optional<File> found;
  for (const auto& [old, replacement] : remappings_) {
    if (!recorded_path.starts_with(old) || (found && found->problem.empty())) continue;
    const std::string_view rest = recorded_path.substr(old.size());
    if (old.empty() || rest.empty() || rest.starts_with('/')) {
      found = load(replacement + (old.empty() && !rest.starts_with('/') ? "/" : "") +
                   std::string(rest));
    }
  }
  if (!found) found = load(std::string(recorded_path));
  return files_.emplace(recorded_path, std::move(*found)).first->second;
}

SourceFiles::File SourceFiles::load(const std::string& path) const {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return {.path = path, .problem = errno_text(errno)};
  // A profile from elsewhere may name a device, a pipe, or a file of /proc, whose size is zero.
  if (!S_ISREG(status.st_mode) || status.st_size == 0 || status.st_size > kLargestSource) {
    return {.path = path, .problem = "not a regular file of up to 64 MiB"};
  }
  const std::optional<std::string> text = read_file(path);
  if (!text) return {.path = path, .problem = errno_text(errno)};
  const auto recorded = std::chrono::system_clock::to_time_t(recorded_);
  return {path, split_source(*text), "", recorded != 0 && status.st_mtime > recorded};
}

std::vector<Excerpt> excerpts_of(const CallGraph::Node& function,
                                 const std::vector<const LineCost*>& lines, SourceFiles& sources) {
  std::map<std::string_view, std::map<uint32_t, const LineCost*>> hits_by_file;
  for (const LineCost* line : lines) {
    if (!line->file.empty() && line->line != 0) hits_by_file[line->file][line->line] = line;
  }
  std::vector<Excerpt> excerpts;
  for (const auto& [path, hits] : hits_by_file) {
    Excerpt excerpt{&sources.find(path)};
    const std::vector<std::string>& text = excerpt.file->lines;
    const bool is_own_file = path == function.file;
    for (const uint32_t line : lines_to_show(hits, text, is_own_file ? function.line : 0)) {
      const auto hit = hits.find(line);
      excerpt.rows.push_back({line, line <= text.size() ? std::string_view(text[line - 1]) : "",
                              hit != hits.end() ? hit->second : nullptr});
    }
    excerpts.insert(is_own_file ? excerpts.begin() : excerpts.end(), std::move(excerpt));
  }
  return excerpts;
}

}  // namespace sprof
