#pragma once

#include "profile/compare/spread.hpp"
#include "report/text/text_view.hpp"

namespace sprof {

std::string spread_view(const TextView& view, Spread spread);

}  // namespace sprof
