#pragma once

#include <string>
#include <vector>

#include "profile/compare/gate.hpp"
#include "report/text/text_style.hpp"

namespace sprof {

std::string diff_text(const ProfileDiff& diff, const Ranking& ranking, const TextStyle& style,
                      bool brief);
std::vector<std::string> gate_failure_lines(const ProfileDiff& diff, const GateRule& rule,
                                            const GateVerdict& verdict);

}  // namespace sprof
