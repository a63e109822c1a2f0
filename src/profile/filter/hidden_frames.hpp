#pragma once

#include <string>
#include <vector>

#include "profile/profile.hpp"

namespace sprof {

// The patterns of --hide and --show, each GLOB or GLOB@MODULE.
struct FrameChoice {
  std::vector<std::string> hide;
  std::vector<std::string> show;

  bool empty() const { return hide.empty() && show.empty(); }
  std::string description() const;  // As on the command line.
};

// Takes frames out of stacks, and credits their cost to the nearest caller that stays. Without
// `inline_frames`, inlined code goes with the function that holds it.
// An Error if a profile has no stacks, or if --show matches nothing in any.
void hide_frames(const std::vector<Profile*>& profiles, const FrameChoice& choice,
                 bool inline_frames);

}  // namespace sprof
