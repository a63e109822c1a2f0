#include "profile/kernel_frames.hpp"

#include <algorithm>

namespace sprof {

bool has_kernel_frames(const Profile& profile) {
  return std::ranges::any_of(profile.samples, [&](const Sample& sample) {
    return user_part_of(profile, sample.stack) != sample.stack;
  });
}

StackId user_part_of(const Profile& profile, StackId stack) {
  for (; stack != kEmptyStack; stack = profile.stacks.caller(stack)) {
    const ModuleId module = profile.locations[profile.stacks.leaf(stack)].module;
    if (module == kNoModule || profile.modules[module].kind != FrameKind::Kernel) break;
  }
  return stack;
}

void fold_kernel_frames(Profile& profile) {
  for (Sample& sample : profile.samples) {
    const StackId user_part = user_part_of(profile, sample.stack);
    if (user_part != kEmptyStack) sample.stack = user_part;
  }
}

}  // namespace sprof
