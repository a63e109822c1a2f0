#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "profile/stack_table.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {

class ProfileBuilder;

// Puts stacks into a profile, within a bound on memory. Past the limit a stack that is not yet
// known loses frames from its middle, the more the fuller the table, until only its leaf is left.
class StackInterner {
 public:
  // Frames are given leaf first. Cut stacks are kept: dropping them would hide deep code's cost.
  StackId intern(ProfileBuilder& builder, std::span<const Frame> frames, bool is_cut);

  // A file spells out each sample's stack, so its size needs a bound of its own.
  void count_new_sample() { written_frames_ += last_depth_; }  // With the latest stack.

  std::optional<std::string> note() const;

 private:
  size_t frames_to_keep(size_t tree_frames) const;
  StackId intern_whole(ProfileBuilder& builder, std::span<const Frame> frames, bool is_cut);

  size_t written_frames_ = 0;
  size_t last_depth_ = 0;
  uint64_t shortened_ = 0;

  // Consecutive samples share most of their frames. Both are root first.
  std::vector<Frame> previous_frames_;
  std::vector<StackId> previous_stacks_;
  StackId previous_root_ = kEmptyStack;
};

}  // namespace sprof
