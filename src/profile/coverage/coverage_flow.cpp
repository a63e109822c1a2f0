#include "profile/coverage/coverage_flow.hpp"

#include <algorithm>
#include <span>

namespace sprof {
namespace {

// The arcs among one line's blocks, which are numbered afresh.
using LineArcs = std::vector<std::vector<FlowGraph::Arc>>;

// Searches depth first. A cycle gives up its smallest count, and the search backs up to its start.
uint64_t count_loop_turns(LineArcs arcs) {
  constexpr size_t kUnseen = SIZE_MAX;
  std::vector<size_t> depth(arcs.size(), kUnseen);
  std::vector<uint32_t> path;
  uint64_t turns = 0;
  for (uint32_t root = 0; root < arcs.size(); ++root) {
    path = {root};
    depth[root] = 0;
    while (!path.empty()) {
      std::vector<FlowGraph::Arc>& exits = arcs[path.back()];
      if (exits.empty()) {
        depth[path.back()] = kUnseen;
        path.pop_back();
      } else if (const FlowGraph::Arc arc = exits.back(); arc.count == 0 || arcs[arc.to].empty()) {
        exits.pop_back();
      } else if (depth[arc.to] == kUnseen) {
        depth[arc.to] = path.size();
        path.push_back(arc.to);
      } else {
        const std::span cycle = std::span(path).subspan(depth[arc.to]);
        uint64_t least = UINT64_MAX;
        for (const uint32_t block : cycle) least = std::min(least, arcs[block].back().count);
        for (const uint32_t block : cycle) arcs[block].back().count -= least;
        for (const uint32_t block : cycle.subspan(1)) depth[block] = kUnseen;
        path.resize(depth[arc.to] + 1);
        turns += least;
      }
    }
  }
  return turns;
}

uint64_t count_line(const FlowGraph& graph, const std::vector<uint32_t>& blocks) {
  LineArcs inner(blocks.size());
  uint64_t all_entries = 0;
  uint64_t inner_entries = 0;
  for (size_t index = 0; index < blocks.size(); ++index) {
    const FlowGraph::Block& block = graph.blocks[blocks[index]];
    all_entries += block.count;
    for (const FlowGraph::Arc& arc : block.exits) {
      const auto target = std::lower_bound(blocks.begin(), blocks.end(), arc.to);
      if (target == blocks.end() || *target != arc.to) continue;
      inner[index].push_back({static_cast<uint32_t>(target - blocks.begin()), arc.count});
      inner_entries += arc.count;
    }
  }
  if (inner_entries == 0) return all_entries;
  // Counters that were read while the program ran need not add up.
  return all_entries - std::min(all_entries, inner_entries) + count_loop_turns(std::move(inner));
}

}  // namespace

std::map<SourcePosition, uint64_t> count_lines(const FlowGraph& graph, BlockOwner owner) {
  std::map<SourcePosition, uint64_t> counts;
  std::map<SourcePosition, std::vector<uint32_t>> owned;
  for (uint32_t number = 0; number < graph.blocks.size(); ++number) {
    std::vector<SourcePosition> lines = graph.blocks[number].lines;
    std::sort(lines.begin(), lines.end());
    lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
    for (size_t index = 0; index < lines.size(); ++index) {
      counts[lines[index]] += graph.blocks[number].count;
      if (!graph.blocks[number].speaks_for_lines) continue;
      const bool is_highest =
          index + 1 == lines.size() || lines[index + 1].file != lines[index].file;
      if (is_highest || owner == BlockOwner::EveryLine) owned[lines[index]].push_back(number);
    }
  }
  for (const auto& [position, blocks] : owned) counts[position] = count_line(graph, blocks);
  return counts;
}

}  // namespace sprof
