#pragma once

#include <string_view>

#include "profile/profile.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// Reads a gmon file that `binary` is said to have written, and names its addresses. If the file is
// damaged or belongs to another binary, the Error says how that shows.
Profile profile_from_gmon(std::string_view bytes, Binary& binary);

// Gives a location its functions and lines, which are appended to the profile.
class LocationNamer {
 public:
  LocationNamer(Profile& profile, Binary& binary, ModuleId module)
      : profile_(profile), binary_(binary), module_(module) {}

  std::vector<SourceLine> lines_at(ElfAddress address);

 private:
  Profile& profile_;
  Binary& binary_;
  ModuleId module_;
  std::map<std::tuple<std::string, std::string, ElfAddress>, FunctionId> functions_;
};

}  // namespace sprof
