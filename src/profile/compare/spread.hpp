#pragma once

#include <string>
#include <vector>

#include "profile/call_graph.hpp"
#include "profile/filter/filter.hpp"

namespace sprof {

// How one cost differs among ranks, processes or threads. One that lacks it counts as zero.
struct CostRange {
  int64_t least = 0;
  int64_t most = 0;
  int64_t sum = 0;
  size_t most_in = 0;  // An index into Spread::members.
};

struct Spread {
  enum class Across { Ranks, Processes, Threads };
  struct Row {
    CallGraph::NodeId function = 0;
    CostRange self;
    CostRange total;
  };

  Across across = Across::Threads;
  std::vector<std::string> members;   // Their titles.
  size_t processes_without_rank = 0;  // Launchers, which are left out.
  CostRange whole;
  std::vector<Row> rows;  // In the ranking's order, by the most; `top` is left to the caller.

  int64_t mean(const CostRange& range) const { return range.sum / std::ssize(members); }
  const char* noun() const;  // "ranks"
};

// Across ranks if there are several, else processes, else threads: those that the filter chooses,
// even if it left them no sample. An Error if there is only one thread.
Spread spread_of(const CallGraph& graph, const Filter& filter, const Ranking& ranking);

}  // namespace sprof
