#pragma once

#include <map>
#include <vector>

#include "profile/profile.hpp"
#include "symbols/binary.hpp"

// Naming a profile's addresses again, with debug data that was not there when it was recorded.
namespace sprof {

std::map<ModuleId, std::vector<LocationId>> locations_without_lines(const Profile& profile);

bool lacks_name(const Function& function);  // It is "app+0x1234", or all of "[app]".

// The locations are of one module, whose build `binary` is. No name gets worse.
void rename_locations(Profile& profile, const std::vector<LocationId>& locations, Binary& binary);

ElfAddress link_time_address(const Binary& binary, const Module& module, ElfAddress address);

}  // namespace sprof
