#include "formats/gcov/lcov.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/unicode.hpp"
#include "profile/coverage/coverage_sources.hpp"

namespace sprof {
namespace {

// Readers open this path, so bytes that are not UTF-8 must stay as they are.
std::string path_on_one_line(const std::string& path) {
  const auto is_control = [](unsigned char byte) { return byte < ' '; };
  return std::any_of(path.begin(), path.end(), is_control) ? displayable(path) : path;
}

// lcov tells functions apart by name alone, and ends a name at a comma.
void write_functions(const SourceCoverage& source, std::string& text) {
  std::set<std::string> names;
  std::string calls;
  for (const auto& [key, function] : source.functions) {
    std::string name = displayable(key.name);
    std::replace(name.begin(), name.end(), ',', ';');
    if (!names.insert(name).second) name += fmt::format(":{}", key.line);
    text += fmt::format("FN:{},{}\n", key.line, name);
    calls += fmt::format("FNDA:{},{}\n", function.calls, name);
  }
  text += calls;
}

void write_branches(const SourceCoverage& source, std::string& text) {
  for (const auto& [number, line] : source.lines) {
    for (size_t index = 0; index < line.branches.size(); ++index) {
      const uint64_t count = line.branches[index];
      const bool was_reached = line.count > 0 || count > 0;
      text += fmt::format("BRDA:{},0,{},{}\n", number, index,
                          was_reached ? std::to_string(count) : "-");
    }
  }
}

}  // namespace

std::string write_lcov(const Coverage& coverage) {
  std::string text;
  for (const auto& [path, measured] : coverage) {
    SourceCoverage source = measured;
    apply_lcov_markers(read_source_text(path).value_or(""), source);
    if (source.lines.empty()) continue;
    meet_lcov_rules(path, source);
    CoverageTotals totals;
    totals.add(source);
    text += fmt::format("TN:\nSF:{}\n", path_on_one_line(path));
    write_functions(source, text);
    text += fmt::format("FNF:{}\nFNH:{}\n", totals.functions.all, totals.functions.hit);
    write_branches(source, text);
    if (totals.branches.all > 0) {
      text += fmt::format("BRF:{}\nBRH:{}\n", totals.branches.all, totals.branches.hit);
    }
    for (const auto& [number, line] : source.lines) {
      text += fmt::format("DA:{},{}\n", number, line.count);
    }
    text += fmt::format("LF:{}\nLH:{}\nend_of_record\n", totals.lines.all, totals.lines.hit);
  }
  return text;
}

}  // namespace sprof
