#pragma once

#include <string>

#include "profile/profile.hpp"
#include "report/text/text_style.hpp"

namespace sprof {

struct SummaryFiles {
  std::string gmon;
  std::string companion;
  std::string main_executable;
};

// What a recording ends with: its quality, its hottest functions, its files and what to type next.
std::string recording_summary(const Profile& profile, const SummaryFiles& files,
                              const TextStyle& style);

}  // namespace sprof
