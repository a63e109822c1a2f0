#pragma once

#include <cstdint>
#include <vector>

#include "report/json/json_values.hpp"

// Long lists of numbers as short text, which page/model/packing.js reads. In JSON's own digits, a
// million samples would be four times the size.
namespace sprof {

using Numbers = std::vector<int64_t>;

Json packed(const Numbers& numbers);
Json packed_changes(Numbers numbers);  // Shorter where each number is near the one before it.

Numbers column_of(const auto& rows, auto number_of) {
  Numbers numbers;
  numbers.reserve(rows.size());
  for (const auto& row : rows) numbers.push_back(static_cast<int64_t>(number_of(row)));
  return numbers;
}

}  // namespace sprof
