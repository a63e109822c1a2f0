#pragma once

#include "profile/profile.hpp"

namespace sprof {

bool has_kernel_frames(const Profile& profile);

// The stack without the kernel's frames at its leaf end.
StackId user_part_of(const Profile& profile, StackId stack);

// Credits the kernel's work to the user function that asked for it, as is done unless --kernel.
void fold_kernel_frames(Profile& profile);

}  // namespace sprof
