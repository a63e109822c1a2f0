#include "profile/compare/matching.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.hpp"
#include "languages/fortran.hpp"
#include "languages/openmp.hpp"
#include "profile/names.hpp"

namespace sprof {
namespace {

// Java's com.shop.part.Bolt.turn() is no clone of com.shop.
std::string without_clone_suffix(const CallGraph::Node& node, const std::string& name) {
  return node.kind == FrameKind::Jit ? name : stable_name(name);
}

// Sets of source names that are one function.
class SameNames {
 public:
  size_t set_of(const CallGraph::Node& node) {
    const auto [entry, is_new] =
        ids_.try_emplace(without_clone_suffix(node, node.source.text), parents_.size());
    if (is_new) parents_.push_back(entry->second);
    size_t id = entry->second;
    while (parents_[id] != id) id = parents_[id] = parents_[parents_[id]];
    return id;
  }

  // A profile that was named without debug data, or by an older sprof, knows an inlined Fortran
  // procedure without its module, and the instances of a Rust generic by one name.
  void join_by_symbol(const CallGraph& vague, const CallGraph& exact) {
    std::unordered_map<std::string, const CallGraph::Node*> by_name;
    for (const CallGraph::Node& node : vague.nodes()) {
      if (!node.has_recorded_name) by_name.try_emplace(stable_name(node.full_name), &node);
    }
    for (const CallGraph::Node& node : exact.nodes()) {
      if (!node.has_recorded_name) continue;
      for (const std::string* name : {&node.full_name, &node.inlined_name, &node.system_name}) {
        const auto found = by_name.find(stable_name(*name));
        if (!name->empty() && found != by_name.end()) join(node, *found->second);
      }
    }
  }

  // An older file has no symbol in common with a build that inlined a Fortran procedure otherwise.
  void join_by_source_file(const CallGraph& older, const CallGraph& exact) {
    if (std::ranges::any_of(older.nodes(), &CallGraph::Node::has_recorded_name)) return;
    std::multimap<std::pair<std::string_view, std::string_view>, const CallGraph::Node*> procedures;
    for (const CallGraph::Node& node : exact.nodes()) {
      if (!node.has_recorded_name || node.source.language != Language::Fortran) continue;
      const std::string_view name = node.source.text;
      procedures.emplace(std::pair(file_name(node.file), name.substr(name.rfind(':') + 1)), &node);
    }
    for (const CallGraph::Node& node : older.nodes()) {
      if (node.file.empty()) continue;
      std::string_view name = node.full_name;
      if (node.start != ElfAddress()) name = fortran::undecorated(name);
      const auto [first, last] = procedures.equal_range({file_name(node.file), name});
      for (auto same = first; same != last; ++same) join(*same->second, node);
    }
  }

 private:
  void join(const CallGraph::Node& one, const CallGraph::Node& other) {
    const size_t set = set_of(other);
    const size_t joining = set_of(one);
    parents_[joining] = set;
  }

  std::unordered_map<std::string, size_t> ids_;
  std::vector<size_t> parents_;
};

using Nodes = std::vector<const CallGraph::Node*>;

// The name of one instance of a generic, or of one module's procedure, must not stand for all.
const CallGraph::Node& best_named(const Nodes& nodes) {
  const auto exact = std::ranges::find_if(nodes, &CallGraph::Node::has_recorded_name);
  if (exact == nodes.end()) return *nodes.front();
  const SourceName& name = (*exact)->source;
  const bool fits_all = std::ranges::all_of(nodes, [&](const CallGraph::Node* node) {
    return node->source.text == name.text ||
           (!node->has_recorded_name && name.language == Language::Fortran);
  });
  const auto length = [](const CallGraph::Node* node) { return node->source.text.size(); };
  return fits_all ? **exact : *std::ranges::min(nodes, {}, length);
}

FunctionMatching::Names names_of_all(const Nodes& nodes) {
  const std::string& plain = nodes.front()->plain_name;
  // In C++ a region is spelt as a clone, but it is not its function.
  const CallGraph::Node& best = best_named(nodes);
  return {without_clone_suffix(best, best.name),
          openmp::region_named(plain) ? plain : without_clone_suffix(*nodes.front(), plain)};
}

}  // namespace

FunctionMatching::FunctionMatching(const CallGraph& before, const CallGraph& after) {
  SameNames names;
  for (const auto& [vague, exact] : {std::pair(&before, &after), std::pair(&after, &before)}) {
    names.join_by_symbol(*vague, *exact);
    names.join_by_source_file(*vague, *exact);
  }
  std::unordered_map<size_t, FrameTree::Key> indexes;
  std::vector<Nodes> members;
  const auto number = [&](const CallGraph& graph, std::vector<FrameTree::Key>& keys) {
    for (const CallGraph::Node& node : graph.nodes()) {
      const auto [entry, is_new] = indexes.try_emplace(names.set_of(node), members.size());
      if (is_new) members.emplace_back();
      members[entry->second].push_back(&node);
      keys.push_back(entry->second);
    }
  };
  number(before, of_before);
  number(after, of_after);
  functions.reserve(members.size());
  for (const Nodes& nodes : members) functions.push_back(names_of_all(nodes));
}

}  // namespace sprof
