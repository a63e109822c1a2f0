#include "profile/filter/similar_names.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "profile/ranking.hpp"

namespace sprof {
namespace {

constexpr size_t kMostNamesOffered = 4;
constexpr size_t kLongestNameOffered = 120;

bool resembles(const std::string& name, const std::string& glob) {
  // glibc serves memcpy with its variants of memmove.
  if (glob == "memcpy" && name.starts_with("__memmove_")) return true;
  return name.find(glob) != std::string::npos ||
         fnmatch(("*" + glob + "*").c_str(), name.c_str(), FNM_CASEFOLD) == 0;
}

}  // namespace

std::string some_names(const std::vector<std::string>& names) {
  std::set<std::string_view> seen;
  std::vector<std::string_view> words;
  for (const std::string& name : names) {
    if (!name.empty() && seen.insert(name).second) words.emplace_back(name);
  }
  const size_t omitted = keep_top(words, kMostNamesOffered);
  std::string text;
  for (size_t index = 0; index < words.size(); ++index) {
    if (index > 0) text += index + 1 == words.size() && omitted == 0 ? " or " : ", ";
    text += fmt::format("'{}'", words[index].substr(0, kLongestNameOffered));
  }
  return omitted == 0 ? text : fmt::format("{} or {} more", text, omitted);
}

std::string similar_names(const std::vector<std::string>& names, const std::string& glob) {
  std::vector<std::string> similar;
  std::ranges::copy_if(names, std::back_inserter(similar),
                       [&](const std::string& name) { return resembles(name, glob); });
  return some_names(similar);
}

std::string similar_functions(const CallGraph& graph, const std::string& glob) {
  std::vector<std::string> names;
  for (const CallGraph::NodeId id : rank_functions(graph, {SortKey::Total}).nodes) {
    if (!graph.nodes()[id].is_gap) names.push_back(graph.nodes()[id].name);
  }
  return similar_names(names, glob);
}

}  // namespace sprof
