#include <algorithm>
#include <unordered_map>

#include "base/unicode.hpp"
#include "formats/folded.hpp"

namespace sprof {

std::string write_folded(const CallGraph& graph) {
  // The format knows only names, so namesakes become one frame.
  std::unordered_map<std::string, FrameTree::Key> key_of_name;
  std::vector<std::string> names;
  std::vector<FrameTree::Key> key_of_node;
  for (const CallGraph::Node& node : graph.nodes()) {
    std::string name = displayable(node.name);
    std::replace(name.begin(), name.end(), ';', ':');  // There is no escape for the separator.
    const auto [entry, is_new] = key_of_name.try_emplace(name, names.size());
    if (is_new) names.push_back(std::move(name));
    key_of_node.push_back(entry->second);
  }
  const FrameTree tree = graph.tree().regrouped(key_of_node);

  const int64_t unit = graph.profile().recording.unit.empty() ? 1000 : 1;
  std::string text;
  for (FrameTree::NodeId node = 0; node < tree.size(); ++node) {
    const int64_t weight = (tree.self(node).weight + unit / 2) / unit;
    if (weight == 0) continue;
    for (const FrameTree::Key key : tree.path(node)) text.append(names[key]).push_back(';');
    text.back() = ' ';
    text.append(std::to_string(weight)).push_back('\n');
  }
  return text;
}

}  // namespace sprof
