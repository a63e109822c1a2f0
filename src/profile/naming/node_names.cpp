// How the functions of a call graph are shown, and which names they answer to.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.hpp"
#include "languages/openmp.hpp"
#include "languages/rust.hpp"
#include "profile/call_graph.hpp"
#include "profile/jit/jit_names.hpp"
#include "profile/names.hpp"

namespace sprof {
namespace {

// Any other name may hold brackets that mean something else. Some inlined C++ has no linker name.
bool is_demangled(const CallGraph::Node& node) {
  if (node.is_gap || node.kind == FrameKind::Jit) return false;
  return node.system_name != node.full_name ||
         (node.module != kNoModule && node.full_name.find("::") != std::string::npos);
}

// Sets `name` of each node to what `shorten` gives, unless different functions would then share it.
// Returns the nodes that it left alone.
std::vector<CallGraph::Node*> shorten_names(const std::vector<CallGraph::Node*>& nodes,
                                            std::string CallGraph::Node::*name, auto shorten) {
  std::unordered_map<std::string, std::vector<CallGraph::Node*>> by_name;
  for (CallGraph::Node* node : nodes) by_name[shorten(node->*name)].push_back(node);
  std::vector<CallGraph::Node*> unsettled;
  for (const auto& [shorter, sharing] : by_name) {
    const std::string& first = sharing.front()->*name;
    if (std::ranges::any_of(sharing, [&](const auto* node) { return node->*name != first; })) {
      unsettled.insert(unsettled.end(), sharing.begin(), sharing.end());
      continue;
    }
    for (CallGraph::Node* node : sharing) node->*name = shorter;
  }
  return unsettled;
}

// ".constprop.0" and the like. A dot may also be part of a name, or of its mangling.
std::string_view clone_suffix(const CallGraph::Node& node) {
  if (node.kind != FrameKind::Native || node.source.language == Language::Rust) return {};
  return std::string_view(node.system_name).substr(stable_name(node.system_name).size());
}

// An OpenMP region answers to the name of its function too.
bool source_name_matches(const std::string& glob, const SourceName& name) {
  if (name.matches(glob)) return true;
  const std::optional<openmp::Region> region = openmp::region_named(name.text);
  return region && (SourceName{std::string(region->function), name.language}.matches(glob) ||
                    spelling_matches(glob, short_name(region->function)));
}

}  // namespace

void CallGraph::choose_names(bool full_names) {
  std::vector<Node*> demangled;
  std::vector<Node*> in_rust;
  for (Node& node : nodes_) {
    node.plain_name = node.full_name;
    if (!full_names && is_demangled(node)) demangled.push_back(&node);
    if (!full_names && node.source.language == Language::Rust) in_rust.push_back(&node);
  }
  // Each round spells out more of the names that different functions would otherwise share.
  for (const Parameters parameters : {Parameters::Drop, Parameters::Keep}) {
    demangled = shorten_names(demangled, &Node::plain_name, [&](const std::string& name) {
      return short_name(name, parameters);
    });
  }
  for (Node& node : nodes_) {
    node.name = node.source.language == Language::Other ? node.plain_name : node.source.text;
    if (const auto region = openmp::region_named(node.name)) {
      node.name = region->name_under(region->function);
    }
  }
  shorten_names(in_rust, &Node::name, rust::with_short_arguments);
  find_namesakes();
}

void CallGraph::find_namesakes() {
  std::map<std::pair<ModuleId, std::string_view>, std::vector<NodeId>> by_name;
  for (NodeId id = 0; id < nodes_.size(); ++id) {
    if (nodes_[id].is_in_use()) by_name[{nodes_[id].module, nodes_[id].name}].push_back(id);
  }
  for (const auto& [name, namesakes] : by_name) {
    if (namesakes.size() < 2) continue;
    std::map<std::string, std::vector<NodeId>> by_display_name;
    for (const NodeId id : namesakes) {
      nodes_[id].distinction = Distinction::Source;
      by_display_name[display_name(id)].push_back(id);
    }
    for (const auto& [shown, sharing] : by_display_name) {
      if (sharing.size() < 2) continue;
      for (const NodeId id : sharing) nodes_[id].distinction = Distinction::Address;
    }
  }
}

std::string CallGraph::display_name(NodeId id) const {
  const Node& node = nodes_[id];
  if (node.distinction == Distinction::None) return node.name;
  if (node.distinction == Distinction::Source || node.start == ElfAddress()) {
    const std::string_view clone = clone_suffix(node);
    if (!clone.empty()) return fmt::format("{} ({})", node.name, clone);
    if (!node.file.empty()) {
      return fmt::format("{} ({}:{})", node.name, short_path(node.file), node.line);
    }
  }
  return fmt::format("{} ({:#x})", node.name, node.start.value);
}

bool name_matches(const std::string& glob, const CallGraph::Node& node) {
  const auto matches = [&](const std::string& name) { return spelling_matches(glob, name); };
  if (matches(node.name) || matches(node.plain_name) || matches(node.full_name) ||
      matches(node.system_name) || (!node.inlined_name.empty() && matches(node.inlined_name))) {
    return true;
  }
  if (node.kind == FrameKind::Jit) {
    const std::optional<ScriptFunction> script = script_function_named(node.full_name);
    if (script && matches(std::string(script->name))) return true;
    if (name_without_tier(glob) == node.full_name) return true;  // Pasted from the runtime's file.
  }
  const auto matches_part = [&](std::string_view part) {
    return matches(short_name(part)) || (part != node.full_name && matches(std::string(part)));
  };
  if (std::ranges::any_of(merged_names(node.full_name), matches_part)) return true;
  if (node.source.language == Language::Other && node.source.text == node.full_name) return false;
  return std::ranges::any_of(merged_names(node.source.text), [&](std::string_view part) {
    return source_name_matches(glob, {std::string(part), node.source.language});
  });
}

bool name_matches_any(const std::vector<std::string>& globs, const CallGraph::Node& node) {
  return std::ranges::any_of(globs, [&](const auto& glob) { return name_matches(glob, node); });
}

}  // namespace sprof
