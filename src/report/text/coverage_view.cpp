#include "report/text/coverage_view.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "profile/names.hpp"
#include "profile/units.hpp"
#include "report/text/table.hpp"

namespace sprof {
namespace {

using Kind = TextTable::Kind;

TextTable::Cell hit_of_all(CoverageTotals::Share share) {
  return {share.all == 0 ? "" : fmt::format("{}/{}", share.hit, share.all)};
}

TextTable::Cell percent_hit(CoverageTotals::Share share) {
  if (share.all == 0) return {};
  const Tone tone =
      share.hit == share.all ? Tone::Good : (share.hit == 0 ? Tone::Hot : Tone::Plain);
  return {format_percent(static_cast<double>(share.hit) / static_cast<double>(share.all)), tone};
}

// The directory that all sources are below, with its slash.
std::string_view common_directory(const Coverage& coverage) {
  const std::string_view first = coverage.begin()->first;
  const std::string_view last = coverage.rbegin()->first;
  const auto shared = std::mismatch(first.begin(), first.end(), last.begin(), last.end()).first;
  const std::string_view prefix(first.begin(), shared);
  const size_t size = prefix.rfind('/') + 1;
  return prefix.substr(0, size > 1 ? size : 0);
}

std::string coverage_file_table(const Coverage& coverage, size_t prefix_size,
                                const TextStyle& style) {
  TextTable table({{"lines"},
                   {"lines%"},
                   {"functions", Kind::Number, 1},
                   {"branches", Kind::Number, 2},
                   {"runs", Kind::Number, 3},
                   {"file", Kind::Text}});
  const auto add = [&](const CoverageTotals& totals, std::string runs, TextTable::Cell name) {
    table.add({hit_of_all(totals.lines),
               percent_hit(totals.lines),
               hit_of_all(totals.functions),
               hit_of_all(totals.branches),
               {std::move(runs)},
               std::move(name)});
  };
  CoverageTotals all;
  for (const auto& [path, source] : coverage) {
    CoverageTotals totals;
    totals.add(source);
    all.add(source);
    add(totals, std::to_string(source.runs), {path.substr(prefix_size)});
  }
  if (coverage.size() > 1) add(all, "", {"total", Tone::Strong});
  return table.render(style);
}

bool is_folded(const FunctionKey& function) {
  return function.name.find(kMergedNameSeparator) != std::string::npos;
}

std::string coverage_function_table(const Coverage& coverage, size_t prefix_size,
                                    const TextStyle& style) {
  TextTable table({{"calls"},
                   {"lines"},
                   {"lines%"},
                   {"branches", Kind::Number, 2},
                   {"function", Kind::Text},
                   {"source", Kind::Text, 1}});
  for (const auto& [path, source] : coverage) {
    for (const auto& [start_line, lines] : source.lines_by_function()) {
      CoverageTotals shared;
      for (const uint32_t number : lines) shared.add(source.lines.at(number));
      const auto group = source.functions_on(start_line);
      const bool is_alone = group.is_single();
      for (const auto& [key, function] : group) {
        // The lines are those of all functions that start here, and say nothing of an unused one.
        const CoverageTotals totals = is_alone || function.calls > 0 ? shared : CoverageTotals();
        table.add({{std::to_string(function.calls)},
                   hit_of_all(totals.lines),
                   percent_hit(totals.lines),
                   hit_of_all(totals.branches),
                   {is_alone && !is_folded(key) ? short_name(key.name) : key.name},
                   {fmt::format("{}:{}", path.substr(prefix_size), start_line), Tone::Faint}});
      }
    }
  }
  return table.render(style);
}

TextTable::Row annotated_line(const SourceCoverage& source, uint32_t number,
                              const SourceFiles::File& file) {
  TextTable::Row row = {{},
                        {},
                        {std::to_string(number), Tone::Faint},
                        {number - 1 < file.lines.size() ? file.lines[number - 1] : ""}};
  const auto line = source.lines.find(number);
  if (line == source.lines.end()) return row;
  const uint64_t count = line->second.count;
  row[0] = count > 0 ? TextTable::Cell{std::to_string(count)} : TextTable::Cell{"#####", Tone::Hot};
  constexpr size_t kMostBranchesShown = 4;
  const std::vector<uint64_t>& branches = line->second.branches;
  CoverageTotals totals;
  totals.add(line->second);
  row[1] = {branches.size() <= kMostBranchesShown ? fmt::format("{}", fmt::join(branches, " "))
                                                  : hit_of_all(totals.branches).text,
            totals.branches.hit < totals.branches.all ? Tone::Warm : Tone::Faint};
  return row;
}

std::string annotate_lines(const std::string& title, const SourceCoverage& source, uint32_t first,
                           uint32_t last, const SourceFiles::File& file, const TextStyle& style) {
  std::string text = style.paint(Tone::Strong, displayable(title)) + '\n';
  if (!file.problem.empty()) text += style.paragraph(file.problem, Tone::Warning);
  if (file.is_newer_than_profile) {
    text += style.paragraph("The source has changed since it ran, so lines may not match.",
                            Tone::Warning);
  }
  TextTable table({{"count"}, {"branches", Kind::Number, 1}, {"line"}, {"source", Kind::Code}});
  uint32_t number = first;
  for (; number <= last && number <= file.lines.size(); ++number) {
    table.add(annotated_line(source, number, file));
  }
  for (auto line = source.lines.lower_bound(number);
       line != source.lines.end() && line->first <= last; ++line) {
    table.add(annotated_line(source, line->first, file));
  }
  return text + table.render(style) + '\n';
}

}  // namespace

std::string coverage_tables(const Coverage& coverage, const TextStyle& style, bool is_brief) {
  const std::string_view directory = common_directory(coverage);
  std::string text = style.paragraph(
      directory.empty() ? "Coverage" : "Coverage of " + displayable(directory), Tone::Strong);
  text += '\n' + coverage_file_table(coverage, directory.size(), style);
  if (!is_brief) text += '\n' + coverage_function_table(coverage, directory.size(), style);
  return text;
}

std::string annotated_coverage(const Coverage& coverage, const std::vector<std::string>& globs,
                               SourceFiles& sources, const TextStyle& style) {
  const auto matches = [&](const std::string& name, const char* before = "") {
    return std::any_of(globs.begin(), globs.end(),
                       [&](const std::string& glob) { return glob_matches(before + glob, name); });
  };
  std::string text;
  for (const auto& [path, source] : coverage) {
    if (matches(path) || matches(path, "*/")) {
      text += annotate_lines(path, source, 1, UINT32_MAX, sources.find(path), style);
      continue;
    }
    uint32_t shown = 0;
    for (const auto& [key, function] : source.functions) {
      if (!matches(key.name) && !matches(short_name(key.name))) continue;
      if (std::exchange(shown, key.line) == key.line) continue;
      const std::string name = source.functions_on(key.line).is_single()
                                   ? key.name
                                   : short_name(key.name) + " and the others on its line";
      text += annotate_lines(fmt::format("{} in {}", name, path), source, key.line,
                             function.end_line, sources.find(path), style);
    }
  }
  if (text.empty()) {
    throw Error("no covered file or function matches {}; try '*name*'", fmt::join(globs, " or "));
  }
  text.pop_back();
  return text;
}

}  // namespace sprof
