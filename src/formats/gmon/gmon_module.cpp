#include "formats/gmon/gmon_module.hpp"

#include "base/error.hpp"
#include "profile/ranking.hpp"

namespace sprof {

ModuleId module_for_gmon(const Profile& profile, const std::vector<std::string>& globs) {
  if (!profile.recording.measures_time()) throw Error("gmon holds time, and this profile does not");
  std::vector<ModuleId> chosen;
  for (ModuleId module = 0; module < profile.modules.size(); ++module) {
    if (module_matches(globs, profile.modules[module])) chosen.push_back(module);
  }
  if (const auto program = globs.empty() ? profile.main_executable() : std::nullopt) {
    chosen = {*program};
  }
  if (chosen.size() > 1) {
    throw Error("gmon describes one module, but both {} and {} match; narrow --module",
                profile.modules[chosen[0]].path, profile.modules[chosen[1]].path);
  }
  if (chosen.empty() || profile.modules[chosen[0]].has_file_offsets) {
    throw Error(
        "gmon needs a module's link-time addresses, which this profile lacks; write it with -o "
        "FILE.pb.gz");
  }
  return chosen[0];
}

}  // namespace sprof
