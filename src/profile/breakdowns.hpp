#pragma once

#include <string_view>
#include <vector>

#include "profile/call_graph.hpp"
#include "profile/ranking.hpp"

// A profile's cost by something finer or coarser than the function.
namespace sprof {

struct LineCost {
  CallGraph::NodeId function = 0;
  std::string_view file;  // Into the profile; empty when unknown.
  uint32_t line = 0;
  Cost self;
  Cost total;
  std::optional<uint64_t> calls;  // Counted calls that the line made.
  std::optional<uint64_t> instructions;
};

// The lines that cost or called anything, and the stacks in terms of them.
struct LineCosts {
  std::vector<LineCost> lines;
  FrameTree tree;  // Its keys index `lines`. Without gaps.
  std::vector<uint32_t> line_of_arc;
};

LineCosts line_costs(const CallGraph& graph, bool inline_frames = true);

// With the gaps, sorted; `top` is left to the caller.
std::vector<LineCost> ranked_lines(const CallGraph& graph, const Ranking& ranking);

struct ThreadCost {
  ThreadId thread = 0;
  Cost cost;
  CallGraph::NodeId hottest = 0;  // By self time.
};

std::vector<ThreadCost> thread_costs(const CallGraph& graph);  // Heaviest first.

// Some of the weight of a graph's tree, by node.
struct StackSet {
  std::string title;
  std::vector<std::pair<FrameTree::NodeId, int64_t>> stacks;
};

// One set for each thread, heaviest first, and one for the gaps. They add up to the whole tree.
std::vector<StackSet> stacks_by_thread(const CallGraph& graph);

// A name that the thread was given, else its process's title, else its process's name.
const std::string& name_to_show(const ProfiledThread& thread);
std::string thread_title(const ProfiledThread& thread);  // "worker 1234 [rank=3]".
std::string label_text(const Labels& labels);            // " [host=a] [rank=3]".

std::vector<FrameTree::KeyCost> location_costs(const Profile& profile);  // By LocationId.

}  // namespace sprof
