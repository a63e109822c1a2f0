#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/call_graph.hpp"

namespace sprof {

enum class SortKey { Self, Total, Calls, Name };

// Which functions a table lists, and in what order.
struct Ranking {
  std::optional<SortKey> sort;       // Unless told, each view has its own.
  size_t top = 0;                    // Zero for all.
  std::vector<std::string> modules;  // Patterns; empty for all.
};

struct RankedFunctions {
  std::vector<CallGraph::NodeId> nodes;
  size_t omitted = 0;  // By `top`.
};

RankedFunctions rank_functions(const CallGraph& graph, const Ranking& ranking,
                               SortKey default_sort = SortKey::Self);

// Whether any of the patterns matches the module's path or file name.
bool module_matches(const std::vector<std::string>& globs, const Module& module);

// Keeps the first `top` rows, or all for zero, and gives the number removed.
template <typename Row>
size_t keep_top(std::vector<Row>& rows, size_t top) {
  if (top == 0 || rows.size() <= top) return 0;
  const size_t omitted = rows.size() - top;
  rows.erase(rows.begin() + static_cast<ptrdiff_t>(top), rows.end());
  return omitted;
}

}  // namespace sprof
