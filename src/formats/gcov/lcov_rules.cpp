#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "formats/gcov/lcov.hpp"

// lcov 1 cannot read a function's last line, so the file gives none. lcov 2 then takes a function
// to reach up to the next, and requires that it ran exactly if one of those lines did.
namespace sprof {
namespace {

// lcov exempts a function with this in its name, but only in files that it takes for C or C++.
constexpr std::string_view kLambdaMark = " {lambda()}";
constexpr std::array<std::string_view, 13> kLcovCEndings = {
    ".c", ".h", ".i", ".C", ".H", ".I", ".icc", ".cpp", ".cc", ".cxx", ".hh", ".hpp", ".hxx"};

// As gcc and clang mangle a lambda's call operator, and as an inlined one is named.
bool is_lambda_name(const std::string& name) {
  return glob_matches("_Z*Ul*E*_cl*", name) || glob_matches("_Z*$_[0-9]*cl*", name) ||
         name.find("{lambda") != name.npos;
}

// Of a local class or a nested C function. Inlining can stretch a function's lines over any other.
bool may_be_local_name(const std::string& name) {
  return name.starts_with("_ZZ") || name.find_first_of(":.") != name.npos;
}

// The first lines of functions that lie among another's lines, so that those say nothing of them.
std::set<uint32_t> inner_function_lines(const SourceCoverage& source) {
  std::set<uint32_t> inner;
  uint32_t reach = 0;
  for (auto next = source.functions.begin(); next != source.functions.end();) {
    const uint32_t line = next->first.line;
    const auto group = source.functions_on(line);
    const auto is_lambda = [](const auto& each) { return is_lambda_name(each.first.name); };
    const bool is_nested = line < reach && may_be_local_name(next->first.name);
    if (is_nested || std::all_of(group.begin(), group.end(), is_lambda)) inner.insert(line);
    for (const auto& function : group) reach = std::max(reach, function.second.end_line);
    next = group.end();
  }
  return inner;
}

// A line and its branches must both have run, or neither.
void reconcile_branches(LineCoverage& line) {
  if (line.branches.empty()) return;
  const uint64_t most = *std::max_element(line.branches.begin(), line.branches.end());
  if (line.count == 0) line.count = most;
  if (line.count > 0 && most == 0) line.branches.clear();
}

// For the functions on `line`, which lcov takes to end before `next`. False if they cannot stay.
bool reconcile_functions(SourceCoverage& source, uint32_t line, uint64_t next, bool is_inner) {
  uint64_t calls = 0;
  uint32_t end_line = line;
  for (const auto& function : source.functions_on(line)) {
    calls += function.second.calls;
    end_line = std::max(end_line, function.second.end_line);
  }
  bool has_hit = false;
  bool has_hit_in_body = false;
  for (auto each = source.lines.lower_bound(line); each != source.lines.end() && each->first < next;
       ++each) {
    has_hit |= each->second.count > 0;
    has_hit_in_body |= each->second.count > 0 && each->first > line && each->first <= end_line;
  }
  if (calls > 0 && !has_hit) source.lines[line] = {calls};
  if (calls > 0 || !has_hit) return true;
  if (is_inner || !has_hit_in_body || !source.functions_on(line).is_single()) return false;
  // It was entered before the recording began, or only through a copy of its later half.
  source.functions.lower_bound({line})->second.calls = 1;
  return true;
}

}  // namespace

void meet_lcov_rules(const std::string& path, SourceCoverage& source) {
  for (auto& line : source.lines) reconcile_branches(line.second);
  const bool can_mark = std::any_of(kLcovCEndings.begin(), kLcovCEndings.end(),
                                    [&](std::string_view end) { return path.ends_with(end); });
  const std::set<uint32_t> inner = inner_function_lines(source);
  SourceCoverage::Functions kept;
  // Backwards, since a function that is left out gives its lines to the one before.
  for (uint64_t next = UINT64_MAX; !source.functions.empty();) {
    const uint32_t line = source.functions.rbegin()->first.line;
    const bool is_marked = can_mark && inner.contains(line);
    const bool stays =
        line > 0 && (is_marked || reconcile_functions(source, line, next, inner.contains(line)));
    if (stays && !is_marked) next = line;
    const auto group = source.functions_on(line);
    uint64_t calls = 0;
    for (const auto& [key, function] : group) {
      if (stays) kept[{line, key.name + std::string(is_marked ? kLambdaMark : "")}] = function;
      calls += function.calls;
    }
    // genhtml wants a count on every function's first line, where an inlined one has no code.
    if (stays) source.lines.try_emplace(line, LineCoverage{calls});
    source.functions.erase(group.begin(), group.end());
  }
  source.functions = std::move(kept);
}

}  // namespace sprof
