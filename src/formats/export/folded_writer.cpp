#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/error.hpp"
#include "base/unicode.hpp"
#include "formats/folded.hpp"

namespace sprof {
namespace {

// Every line repeats its whole stack, so a small profile can make a huge text.
constexpr size_t kLargestFoldedText = size_t{4} << 30;

std::string folded_name(const std::string& name) {
  std::string text = displayable(name);
  std::replace(text.begin(), text.end(), ';', ':');  // There is no escape for the separator.
  return text;
}

// Leaves out the stacks for which `weights_of` gives only zeros.
std::string folded_lines(const FrameTree& tree, const std::vector<std::string>& names,
                         const Recording& recording, auto weights_of) {
  const int64_t unit = recording.measures_time() ? 1000 : 1;
  std::string text;
  for (FrameTree::NodeId node = 0; node < tree.size(); ++node) {
    auto weights = weights_of(node);
    for (int64_t& weight : weights) weight = (weight + unit / 2) / unit;
    if (weights == decltype(weights){}) continue;
    for (const FrameTree::Key key : tree.path(node)) text.append(names[key]).push_back(';');
    text.pop_back();
    for (const int64_t weight : weights) text.append(" ").append(std::to_string(weight));
    text += '\n';
    if (text.size() > kLargestFoldedText) {
      throw Error("the folded text would be over 4 GiB; narrow it with --focus or --top");
    }
  }
  return text;
}

}  // namespace

std::string write_folded(const CallGraph& graph) {
  // The format knows only names, so namesakes become one frame.
  std::unordered_map<std::string, FrameTree::Key> key_of_name;
  std::vector<std::string> names;
  std::vector<FrameTree::Key> key_of_node;
  for (const CallGraph::Node& node : graph.nodes()) {
    const auto [entry, is_new] = key_of_name.try_emplace(folded_name(node.name), names.size());
    if (is_new) names.push_back(entry->first);
    key_of_node.push_back(entry->second);
  }
  const FrameTree regrouped =
      names.size() < key_of_node.size() ? graph.tree().regrouped(key_of_node) : FrameTree();
  const FrameTree& tree = names.size() < key_of_node.size() ? regrouped : graph.tree();
  return folded_lines(tree, names, graph.profile().recording,
                      [&](auto node) { return std::array{tree.self(node).weight}; });
}

std::string write_folded(const ProfileDiff& diff) {
  std::vector<std::string> names;
  for (const auto& function : diff.functions()) names.push_back(folded_name(function.name));
  return folded_lines(diff.tree(), names, diff.after().profile().recording, [&](auto node) {
    return std::array{diff.self_at(node).before.weight, diff.self_at(node).after.weight};
  });
}

}  // namespace sprof
