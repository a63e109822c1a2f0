#include "profile/short_paths.hpp"

#include <algorithm>
#include <unordered_set>

namespace sprof {
namespace {

bool ends_before(std::string_view first, std::string_view second) {
  return std::lexicographical_compare(first.rbegin(), first.rend(), second.rbegin(), second.rend());
}

size_t length_of_common_end(std::string_view first, std::string_view second) {
  const auto differing =
      std::mismatch(first.rbegin(), first.rend(), second.rbegin(), second.rend());
  const auto length = static_cast<size_t>(differing.first - first.rbegin());
  // The start of a relative path stands for a slash.
  const bool is_whole_part =
      length == second.size() && length < first.size() && *differing.first == '/';
  return is_whole_part ? length + 1 : length;
}

}  // namespace

ShortPaths::ShortPaths(const std::vector<Function>& functions) {
  std::unordered_set<std::string_view> distinct;
  for (const Function& function : functions) distinct.insert(function.file);
  paths_.assign(distinct.begin(), distinct.end());
  std::ranges::sort(paths_, ends_before);
}

std::string_view ShortPaths::of(std::string_view path) const {
  // The paths that share the longest end with it are its neighbours.
  const auto [first, last] = std::equal_range(paths_.begin(), paths_.end(), path, ends_before);
  size_t shared = 0;
  if (first != paths_.begin()) shared = length_of_common_end(path, *std::prev(first));
  if (last != paths_.end()) shared = std::max(shared, length_of_common_end(path, *last));
  return path.substr(path.substr(0, path.size() - shared).rfind('/') + 1);
}

}  // namespace sprof
