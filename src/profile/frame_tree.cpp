#include "profile/frame_tree.hpp"

#include <algorithm>
#include <utility>

#include "profile/limits.hpp"

namespace sprof {

FrameTree::FrameTree(const Profile& profile, const KeysOfLocation& keys_of)
    : node_of_stack_(profile.stacks.size(), kTop) {
  const StackTable& stacks = profile.stacks;
  std::vector<bool> is_used(stacks.size());
  for (const Sample& sample : profile.samples) {
    if (profile.value_of(sample).empty()) continue;
    for (StackId stack = sample.stack; stack != kEmptyStack && !is_used[stack];) {
      is_used[stack] = true;
      stack = stacks.caller(stack);
    }
  }

  std::vector<std::optional<std::vector<Key>>> keys(profile.locations.size());
  nodes_.reserve(static_cast<size_t>(std::count(is_used.begin(), is_used.end(), true)) +
                 profile.gaps.size());
  for (StackId stack = 0; stack < stacks.size(); ++stack) {
    if (!is_used[stack]) continue;
    std::optional<std::vector<Key>>& frames = keys[stacks.leaf(stack)];
    if (!frames) keys_of(stacks.leaf(stack), frames.emplace());
    NodeId node = stacks.caller(stack) == kEmptyStack ? kTop : node_of_stack_[stacks.caller(stack)];
    for (const Key key : *frames) node = add(node, key);
    node_of_stack_[stack] = node;
  }
  for (const Sample& sample : profile.samples) {
    if (sample.stack == kEmptyStack || node_of(sample.stack) == kTop) continue;
    charge(node_of(sample.stack), cost_of(profile, sample));
  }
}

FrameTree::NodeId FrameTree::add(NodeId parent, Key key) {
  const NodeId node = ids_.intern_child(parent, key);
  if (node == nodes_.size()) {
    check_frame_count(node);
    NodeId& first = parent == kTop ? first_root_ : nodes_[parent].first_child;
    nodes_.push_back({.next_sibling = std::exchange(first, node)});
  }
  return node;
}

void FrameTree::charge(NodeId node, const Cost& cost) {
  if (cost.empty()) return;
  if (nodes_[node].self == 0) {
    nodes_[node].self = static_cast<uint32_t>(costs_.size());
    costs_.emplace_back();
  }
  costs_[nodes_[node].self] += cost;
}

void FrameTree::finish() {
  std::vector<bool> owns_total(size());
  const auto add_to_total = [&](NodeId node, uint32_t part) {
    uint32_t& total = nodes_[node].total;
    if (total == 0 || part == 0) {
      total = std::max(total, part);
      return;
    }
    if (!owns_total[node]) {
      owns_total[node] = true;
      costs_.push_back(Cost(costs_[total]));
      total = static_cast<uint32_t>(costs_.size() - 1);
    }
    costs_[total] += costs_[part];
  };
  for (NodeId node = size(); node-- > 0;) {
    add_to_total(node, nodes_[node].self);
    if (parent(node) != kTop) add_to_total(parent(node), nodes_[node].total);
  }
}

std::vector<FrameTree::NodeId> FrameTree::children(NodeId node) const {
  std::vector<NodeId> found;
  NodeId child = node == kTop ? first_root_ : nodes_[node].first_child;
  for (; child != kTop; child = nodes_[child].next_sibling) found.push_back(child);
  std::sort(found.begin(), found.end(), [&](NodeId a, NodeId b) {
    return std::pair(total(b).weight, a) < std::pair(total(a).weight, b);
  });
  return found;
}

std::vector<FrameTree::Key> FrameTree::path(NodeId node) const {
  std::vector<Key> keys;
  for (; node != kTop; node = parent(node)) keys.push_back(key(node));
  std::reverse(keys.begin(), keys.end());
  return keys;
}

std::vector<bool> FrameTree::outermost(const std::function<uint32_t(NodeId)>& group_of) const {
  std::vector<bool> is_outermost(size());
  std::vector<bool> is_open;
  for (NodeId node = first_root_; node != kTop;) {
    const uint32_t group = group_of(node);
    if (group >= is_open.size()) is_open.resize(size_t{group} * 2 + 1);
    is_outermost[node] = !is_open[group];
    is_open[group] = true;

    NodeId next = nodes_[node].first_child;
    for (; next == kTop && node != kTop; node = parent(node)) {
      if (is_outermost[node]) is_open[group_of(node)] = false;
      next = nodes_[node].next_sibling;
    }
    node = next;
  }
  return is_outermost;
}

FrameTree FrameTree::regrouped(const std::vector<Key>& new_keys) const {
  FrameTree tree;
  tree.nodes_.reserve(size());
  std::vector<NodeId> moved(size());
  for (NodeId node = 0; node < size(); ++node) {
    moved[node] = tree.add(parent(node) == kTop ? kTop : moved[parent(node)], new_keys[key(node)]);
    tree.charge(moved[node], self(node));
  }
  tree.finish();
  return tree;
}

std::vector<FrameTree::KeyCost> FrameTree::costs_by_key(size_t key_count) const {
  std::vector<KeyCost> costs(key_count);
  const std::vector<bool> counts = outermost([&](NodeId node) { return key(node); });
  for (NodeId node = 0; node < size(); ++node) {
    costs[key(node)].self += self(node);
    if (counts[node]) costs[key(node)].total += total(node);
  }
  return costs;
}

}  // namespace sprof
