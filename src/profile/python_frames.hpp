#pragma once

#include <string>
#include <vector>

#include "profile/profile.hpp"

// A recording holds both kinds of frame: the Python frames that a native frame of the interpreter
// runs come just before it, on its caller's side. A report shows one kind or the other.
namespace sprof {

// Markers. They are recorded in the module [python], so that they go with its frames.
constexpr std::string_view kWaitingForGil = "[waiting for the GIL]";
constexpr std::string_view kUnreadablePythonFrames = "[unreadable Python frames]";

bool has_python_frames(const Profile& profile);

// In each stack that has Python frames, credits the interpreter's own to their callers.
void fold_interpreter_frames(Profile& profile);

// Comes before the filters, and folding after them, so that they can match frames of either kind.
// Python frames go if they are not wanted, if a profile to compare with has none, or if `modules`,
// the patterns of --module, ask for the interpreter.
void choose_frames_to_filter(const std::vector<Profile*>& profiles, bool wants_native,
                             const std::vector<std::string>& modules);

// Whether these patterns name what folding would take away, and no Python function.
bool selects_interpreter_function(const Profile& profile, const std::vector<std::string>& globs);

}  // namespace sprof
