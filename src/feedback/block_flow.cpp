#include "feedback/block_flow.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace sprof {
namespace {

struct RawBlock {
  uint64_t runs = 0;
  std::vector<std::pair<uint32_t, uint64_t>> exits;
};

// Each block's place in the reverse of a depth-first search's order of leaving.
std::vector<uint32_t> topological_ranks(const std::vector<RawBlock>& blocks) {
  std::vector<uint32_t> ranks(blocks.size());
  std::vector<bool> is_seen(blocks.size());
  auto next_rank = static_cast<uint32_t>(blocks.size());
  std::vector<std::pair<uint32_t, size_t>> path;
  for (uint32_t root = 0; root < blocks.size(); ++root) {
    if (!is_seen[root]) path.emplace_back(root, 0);
    while (!path.empty()) {
      auto& [block, exit] = path.back();
      is_seen[block] = true;
      if (exit == blocks[block].exits.size()) {
        ranks[block] = --next_rank;
        path.pop_back();
      } else if (const uint32_t to = blocks[block].exits[exit++].first; !is_seen[to]) {
        path.emplace_back(to, 0);
      }
    }
  }
  return ranks;
}

}  // namespace

BlockFlow::BlockFlow(const ExecutedCode& code, const ExecutedCode::Body& body) {
  const std::set<ElfAddress> targets = body.jump_targets();
  std::vector<RawBlock> blocks;
  std::map<ElfAddress, uint32_t> starts;
  std::vector<const Step*> lasts;
  for (const Step& step : body.steps) {
    const uint64_t runs = code.runs_of(step.address);
    // A change in the count shows where a jump table leads.
    if (blocks.empty() || lasts.back()->flow != Flow::Next || targets.contains(step.address) ||
        runs != blocks.back().runs) {
      starts[step.address] = static_cast<uint32_t>(blocks.size());
      blocks.push_back({runs});
      lasts.emplace_back();
    }
    lasts.back() = &step;
    block_of_step_.push_back(static_cast<BlockId>(blocks.size() - 1));
  }
  for (size_t index = 0; index < blocks.size(); ++index) {
    const auto connect = [&](ElfAddress to, uint64_t count) {
      if (count > 0 && starts.contains(to)) blocks[index].exits.emplace_back(starts[to], count);
    };
    const Step& last = *lasts[index];
    const uint64_t taken = last.is_direct_jump() ? code.times_taken(last) : 0;
    connect(last.target, taken);
    if (last.continues()) connect(last.end(), blocks[index].runs - taken);
  }

  const std::vector<uint32_t> ranks = topological_ranks(blocks);
  for (BlockId& block : block_of_step_) block = ranks[block];
  forward_edges_into_.resize(blocks.size());
  for (size_t from = 0; from < blocks.size(); ++from) {
    for (const auto& [to, count] : blocks[from].exits) {
      if (ranks[to] <= ranks[from] || blocks[to].runs == 0) continue;
      forward_edges_into_[ranks[to]].push_back(
          {ranks[from], static_cast<double>(count) / static_cast<double>(blocks[to].runs)});
    }
  }
}

// A pass counts where it first meets the source, and each turn of a loop is a new pass.
uint64_t BlockFlow::passes_through(const std::map<BlockId, uint64_t>& counts) const {
  constexpr BlockId kFurthestApart = 2000;  // Or a huge function would take quadratic time.
  const BlockId first = counts.begin()->first;
  const BlockId last = counts.rbegin()->first;
  uint64_t most = 0;
  for (const auto& [block, count] : counts) most = std::max(most, count);
  if (first == last || last - first > kFurthestApart) return most;
  std::vector<double> share_that_met(last - first + 1);
  double passes = 0;
  for (BlockId block = first; block <= last; ++block) {
    double& met = share_that_met[block - first];
    for (const Edge& edge : forward_edges_into_[block]) {
      if (edge.from >= first) met += edge.share * share_that_met[edge.from - first];
    }
    met = std::min(met, 1.0);
    if (const auto own = counts.find(block); own != counts.end()) {
      passes += static_cast<double>(own->second) * (1 - std::exchange(met, 1));
    }
  }
  return std::max(most, static_cast<uint64_t>(std::llround(passes)));
}

}  // namespace sprof
