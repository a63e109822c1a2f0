#pragma once

#include <string>
#include <vector>

#include "load/binaries.hpp"
#include "profile/profile.hpp"

// Profiles for compilers, linkers and BOLT. Each is about the main executable, or the one module
// that `modules` matches, and is an Error if the profile or the binary will not do.
namespace sprof {

struct Feedback {
  std::string bytes;
  std::vector<std::string> notes;  // The formats have no place for them.
};

struct FeedbackInput {
  const Profile& profile;
  const std::vector<std::string>& modules;
  Binaries& binaries;
};

Feedback write_llvm_sample(const FeedbackInput& input);
Feedback write_gcc_afdo(const FeedbackInput& input);
Feedback write_symbol_order(const FeedbackInput& input);
Feedback write_bolt(const FeedbackInput& input);

}  // namespace sprof
