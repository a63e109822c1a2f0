#include "profile/time/checkpoint.hpp"

#include <fmt/core.h>

#include "profile/timed_calls.hpp"

namespace sprof {

void shorten_for_checkpoint(Profile& profile) {
  constexpr size_t kMostTracedCalls = 50'000;
  if (profile.overview) profile.events = std::move(*profile.overview);
  profile.overview.reset();
  const size_t traced = profile.trace.size();
  if (traced <= kMostTracedCalls) return;
  while (profile.trace.size() > kMostTracedCalls) profile.trace.drop_oldest_chunk();
  limit_completeness_to_slow_calls(profile);
  profile.recording.notes.push_back(
      fmt::format("this checkpoint holds only the last {} of the {} traced calls",
                  profile.trace.size(), traced));
}

}  // namespace sprof
