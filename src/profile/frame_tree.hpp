#pragma once

#include <functional>
#include <vector>

#include "profile/pair_table.hpp"
#include "profile/totals.hpp"

namespace sprof {

// A profile's stacks merged from the root, with frames told apart only by a key: their function,
// their line, or whatever else a view asks about. A node's id is greater than its parent's.
class FrameTree {
 public:
  using NodeId = uint32_t;
  using Key = uint32_t;
  static constexpr NodeId kTop = UINT32_MAX;  // The parent of every root.

  // Appends the keys of one location's frames, outermost first.
  using KeysOfLocation = std::function<void(LocationId, std::vector<Key>&)>;

  FrameTree() = default;
  FrameTree(const Profile& profile, const KeysOfLocation& keys_of);

  NodeId add(NodeId parent, Key key);
  void charge(NodeId node, const Cost& cost);
  void finish();  // After the last add() and charge(), before reading totals or children.

  NodeId size() const { return ids_.size(); }
  NodeId parent(NodeId node) const { return ids_[node].first; }
  Key key(NodeId node) const { return ids_[node].second; }
  const Cost& self(NodeId node) const { return costs_[nodes_[node].self]; }
  const Cost& total(NodeId node) const { return costs_[nodes_[node].total]; }
  NodeId node_of(StackId stack) const { return node_of_stack_[stack]; }  // Of one that is shown.
  std::vector<NodeId> children(NodeId node) const;                       // Heaviest first.
  std::vector<Key> path(NodeId node) const;                              // From the root.

  // Which nodes are the first of their group on their path. Adding up only these counts each
  // sample once, however often recursion repeats the group.
  std::vector<bool> outermost(const std::function<uint32_t(NodeId)>& group_of) const;

  // The finished tree in which each key is replaced by `new_keys[key]`.
  FrameTree regrouped(const std::vector<Key>& new_keys) const;

  struct KeyCost {
    Cost self;
    Cost total;
  };
  std::vector<KeyCost> costs_by_key(size_t key_count) const;

 private:
  struct Node {
    uint32_t self = 0;  // These two are indexes into `costs_`.
    uint32_t total = 0;
    NodeId first_child = kTop;
    NodeId next_sibling = kTop;
  };

  PairTable ids_;
  std::vector<Node> nodes_;
  // Most nodes have no self cost, and share the first; and one child, whose total they share.
  std::vector<Cost> costs_ = {Cost()};
  NodeId first_root_ = kTop;
  std::vector<NodeId> node_of_stack_;
};

}  // namespace sprof
