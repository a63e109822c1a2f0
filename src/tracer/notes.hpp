#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace sprof {

// What the user should know about a recording, each thing said once.
class Notes {
 public:
  void add(std::string note) {
    if (lines_.size() > kLimit || std::find(lines_.begin(), lines_.end(), note) != lines_.end()) {
      return;
    }
    lines_.push_back(lines_.size() < kLimit ? std::move(note) : "further notes were left out");
  }
  const std::vector<std::string>& lines() const { return lines_; }

 private:
  static constexpr size_t kLimit = 40;
  std::vector<std::string> lines_;
};

}  // namespace sprof
