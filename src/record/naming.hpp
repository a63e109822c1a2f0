#pragma once

#include "profile/profile.hpp"
#include "record/module_table.hpp"

namespace sprof {

// Adds the functions of one module to a profile, each once.
class FunctionIndex {
 public:
  FunctionIndex(Profile& profile, ModuleId module) : profile_(profile), module_(module) {}

  std::vector<SourceLine> lines_of(std::vector<SourceFrame> frames);

 private:
  Profile& profile_;
  ModuleId module_;
  std::map<std::tuple<ElfAddress, std::string, std::string, std::string>, FunctionId> ids_;
};

// Fills in a numeric profile's modules, and the functions and lines of its locations.
void name_profile(Profile& profile, const ModuleTable& modules, NameDetail detail);

}  // namespace sprof
