#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "record/profile_builder.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {

// Puts stacks into a profile, within a bound on memory. Past the limit a stack that is not yet
// known loses frames from its middle, the more the fuller the table, until only its leaf is left.
class StackInterner {
 public:
  explicit StackInterner(ProfileBuilder& builder) : builder_(&builder) {}

  // Frames are given leaf first. Partial stacks are kept: dropping them would hide deep code's
  // cost.
  StackId intern(std::span<const Frame> frames, bool is_cut);

  // A file spells out each sample's stack, so its size needs a bound of its own.
  void count_new_sample() { written_frames_ += last_depth_; }  // With the latest stack.

  std::optional<std::string> note() const;

 private:
  size_t frames_to_keep() const;
  StackId root(bool is_cut);
  StackId push_all(StackId stack, std::span<const Frame> frames);
  StackId intern_whole(std::span<const Frame> frames, bool is_cut);
  std::optional<StackId> find(std::span<const Frame> frames, bool is_cut);
  LocationId location_of(const Frame& frame);

  ProfileBuilder* builder_;
  size_t written_frames_ = 0;
  size_t last_depth_ = 0;
  uint64_t shortened_ = 0;

  // Consecutive samples share most of their frames. Both are root first.
  std::vector<Frame> previous_frames_;
  std::vector<StackId> previous_stacks_;
  StackId previous_root_ = kEmptyStack;
};

}  // namespace sprof
