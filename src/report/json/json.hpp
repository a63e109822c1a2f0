#pragma once

#include <string>

#include "profile/call_graph.hpp"
#include "profile/compare/diff.hpp"
#include "profile/compare/spread.hpp"
#include "profile/coverage/coverage.hpp"
#include "profile/ranking.hpp"

namespace sprof {

// Tables that are in the JSON only when their view is asked for.
struct JsonExtras {
  bool lines = false;
  bool histogram = false;
  const CallGraph* slowest = nullptr;  // The unfiltered graph, for what locks' holders did.
  std::optional<Spread> spread;
};

std::string json_report(const CallGraph& graph, const Ranking& ranking,
                        const JsonExtras& extras = {});
std::string diff_json(const ProfileDiff& diff, const Ranking& ranking);
std::string coverage_json(const Coverage& coverage);

}  // namespace sprof
