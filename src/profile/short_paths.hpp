#pragma once

#include <string_view>
#include <vector>

#include "profile/profile.hpp"

namespace sprof {

// Names source files by the fewest last parts of their paths that tell them apart: "main.rs", but
// "lexer/mod.rs" and "parser/mod.rs". The functions must outlive it.
class ShortPaths {
 public:
  explicit ShortPaths(const std::vector<Function>& functions);

  std::string_view of(std::string_view path) const;

 private:
  std::vector<std::string_view> paths_;  // Distinct, and sorted by their ends.
};

}  // namespace sprof
