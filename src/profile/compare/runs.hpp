#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/call_graph.hpp"

// Several runs of the same work on one side of a comparison.
namespace sprof {

struct Run {
  std::string path;
  Profile profile;
};

// Their sum, in which labels still tell the runs apart.
Profile sum_of_runs(std::vector<Run> runs);

// What each run of such a sum weighs. Any other profile is one run.
struct RunWeights {
  // `keys` puts each node of the graph into one of `key_count` groups.
  RunWeights(const CallGraph& graph, const std::vector<FrameTree::Key>& keys, size_t key_count);

  std::vector<int64_t> whole;
  std::vector<std::vector<int64_t>> self;  // By key; empty if there is only one run.
};

// How far apart the two means are by chance in all but one comparison of 200, either way, going by
// how the runs differ among themselves. Nothing if each side has only one.
std::optional<int64_t> noise_between_runs(std::span<const int64_t> before,
                                          std::span<const int64_t> after);

}  // namespace sprof
