#pragma once

#include <functional>
#include <optional>

#include "profile/profile.hpp"

namespace sprof {

// Gives what was sampled since it was last called, or nothing once the target has ended.
using ProfileFeed = std::function<std::optional<Profile>()>;

// An Error unless standard input and output are a terminal that can show a full screen.
void check_terminal_for_live_view();

// Runs the screen of `sprof top` until the user quits, a signal asks it to end, or the feed ends.
// The terminal is restored on every way out. Gives the signal, or zero.
int show_live(const ProfileFeed& feed);

}  // namespace sprof
