#include "profile/coverage/coverage.hpp"

#include <algorithm>

namespace sprof {
namespace {

template <typename Count>
void take_away(Count& count, Count amount) {
  count -= std::min(count, amount);
}

void add_counts(const LineCoverage& line, LineCoverage& sum) {
  sum.count += line.count;
  sum.branches.resize(std::max(sum.branches.size(), line.branches.size()));
  for (size_t index = 0; index < line.branches.size(); ++index) {
    sum.branches[index] += line.branches[index];
  }
}

}  // namespace

void SourceCoverage::add(const SourceCoverage& other) {
  if (functions.empty() && lines.empty()) {
    stamp = other.stamp;
    digest = other.digest;
  }
  for (const auto& [key, function] : other.functions) add_function(key, function);
  auto next = lines.begin();
  for (const auto& [number, line] : other.lines) {
    next = lines.try_emplace(next, number);
    add_counts(line, next++->second);
  }
  runs += other.runs;
}

void SourceCoverage::add_function(const FunctionKey& key, const FunctionCoverage& function) {
  const auto [entry, is_new] = functions.try_emplace(key, function);
  if (is_new) return;
  entry->second.calls += function.calls;
  entry->second.end_line = std::max(entry->second.end_line, function.end_line);
}

void SourceCoverage::add_line(uint32_t number, const LineCoverage& line) {
  // Lines mostly come in order.
  add_counts(line, lines.try_emplace(lines.end(), number)->second);
}

void SourceCoverage::subtract(const SourceCoverage& other) {
  for (const auto& [key, function] : other.functions) {
    const auto own = functions.find(key);
    if (own != functions.end()) take_away(own->second.calls, function.calls);
  }
  for (const auto& [number, line] : other.lines) {
    const auto own = lines.find(number);
    if (own == lines.end()) continue;
    take_away(own->second.count, line.count);
    std::vector<uint64_t>& branches = own->second.branches;
    for (size_t index = 0; index < std::min(branches.size(), line.branches.size()); ++index) {
      take_away(branches[index], line.branches[index]);
    }
  }
  take_away(runs, other.runs);
}

SourceCoverage::FunctionRange SourceCoverage::functions_on(uint32_t line) const {
  return {functions.lower_bound({line}),
          line == UINT32_MAX ? functions.end() : functions.lower_bound({line + 1})};
}

std::map<uint32_t, std::vector<uint32_t>> SourceCoverage::lines_by_function() const {
  std::map<uint32_t, std::vector<uint32_t>> owned;
  for (const auto& function : functions) owned[function.first.line];
  std::vector<decltype(functions)::const_iterator> open;
  auto next = functions.begin();
  for (const auto& line : lines) {
    const uint32_t number = line.first;
    for (; next != functions.end() && next->first.line <= number; ++next) open.push_back(next);
    while (!open.empty() && open.back()->second.end_line < number) open.pop_back();
    uint32_t owner = functions.empty() ? 0 : functions.begin()->first.line;
    if (next != functions.begin())
      owner = (open.empty() ? std::prev(next) : open.back())->first.line;
    owned[owner].push_back(number);
  }
  return owned;
}

void CoverageTotals::add(const LineCoverage& line) {
  lines.add(line.count);
  for (const uint64_t count : line.branches) branches.add(count);
}

void CoverageTotals::add(const SourceCoverage& source) {
  for (const auto& function : source.functions) functions.add(function.second.calls);
  for (const auto& line : source.lines) add(line.second);
}

}  // namespace sprof
