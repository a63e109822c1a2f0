#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "profile/method.hpp"
#include "profile/profile.hpp"

namespace sprof {

// A profile that is still numeric: its locations get their names afterwards, once each.
class ProfileBuilder {
 public:
  Profile& profile() { return profile_; }
  void set_clock(SampleClock clock) { profile_.recording.clock = name_of(clock); }

  LocationId location(ModuleId module, ElfAddress address);
  LocationId marker(const std::string& bracketed_name);

 private:
  Profile profile_;
  std::vector<std::unordered_map<ElfAddress, LocationId>> locations_;  // By module.
  std::map<std::string, LocationId> markers_;
};

}  // namespace sprof
