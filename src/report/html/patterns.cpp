#include "report/html/patterns.hpp"

#include <algorithm>
#include <unordered_map>

#include "base/unicode.hpp"
#include "profile/names.hpp"
#include "profile/naming/spellings.hpp"

namespace sprof {

std::string literal_pattern(std::string_view name) {
  const bool is_displayable = displayable(name) == name;
  std::string pattern;
  for (const char character : name) {
    if (!is_displayable && (character < ' ' || character > '~')) {
      if (!pattern.ends_with('*')) pattern += '*';
      continue;
    }
    if (std::string_view("*?[\\").find(character) != std::string_view::npos) pattern += '\\';
    pattern += character;
  }
  return pattern;
}

std::vector<NarrowestPattern> function_patterns(
    const std::vector<std::vector<const CallGraph::Node*>>& functions) {
  std::unordered_map<std::string, std::vector<uint32_t>> by_spelling;
  for (uint32_t id = 0; id < functions.size(); ++id) {
    for (const CallGraph::Node* node : functions[id]) {
      for (const std::string& spelling : spellings_of(*node)) {
        std::vector<uint32_t>& ids = by_spelling[spelling];
        if (ids.empty() || ids.back() != id) ids.push_back(id);
      }
    }
  }
  std::vector<NarrowestPattern> patterns(functions.size());
  for (uint32_t id = 0; id < functions.size(); ++id) {
    if (functions[id].empty()) continue;
    const auto fits_all_nodes = [&](const std::string& name) {
      return std::ranges::all_of(functions[id], [&](const CallGraph::Node* each) {
        return each->name == name || name_matches(literal_pattern(name), *each);
      });
    };
    const CallGraph::Node& node = *functions[id].front();
    std::string best = node.name;
    for (const std::string& name : {stable_name(node.name), node.full_name, node.system_name}) {
      const size_t matches = by_spelling[name].size();
      if (matches == 0 || name == best || !fits_all_nodes(name)) continue;
      if (matches < by_spelling[best].size() || !fits_all_nodes(best)) best = name;
    }
    patterns[id] = {literal_pattern(best), by_spelling[best]};
  }
  return patterns;
}

}  // namespace sprof
