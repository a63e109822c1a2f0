#include "feedback/modules.hpp"

#include "base/error.hpp"
#include "profile/ranking.hpp"

namespace sprof {

ModuleId module_for_feedback(const FeedbackInput& input) {
  const std::vector<Module>& modules = input.profile.modules;
  std::vector<ModuleId> chosen;
  for (ModuleId id = 0; id < modules.size(); ++id) {
    if (module_matches(input.modules, modules[id])) chosen.push_back(id);
  }
  if (const auto program = input.profile.main_executable(); program && input.modules.empty()) {
    return *program;
  }
  if (chosen.empty())
    throw Error("the profile does not say which program it is of; choose with --module");
  if (chosen.size() > 1) {
    throw Error("this format is about one module, but both {} and {} match; narrow --module",
                modules[chosen[0]].path, modules[chosen[1]].path);
  }
  return chosen[0];
}

Result<std::shared_ptr<Binary>> recorded_binary(const FeedbackInput& input, ModuleId module) {
  const Module& recorded = input.profile.modules[module];
  if (std::shared_ptr<Binary> binary = input.binaries.find(recorded)) return binary;
  return Failure(
      "{} is missing, or is another build than the one recorded; name that build beside the "
      "profile, or record again",
      recorded.path);
}

}  // namespace sprof
