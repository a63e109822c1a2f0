#include "record/python/python_lines.hpp"

namespace sprof {

Frame PythonLines::frame(const PythonFunction& function, uint32_t line) {
  if (module_ == kNoModule) {
    module_ = modules_.add(
        {.path = std::string(module_path_of(FrameKind::Python)), .kind = FrameKind::Python});
  }
  auto& [kept_function, of_function] = *addresses_.try_emplace(function).first;
  const auto [entry, is_new] = of_function.try_emplace(line, lines_.size());
  if (is_new) lines_.push_back({&kept_function, line});
  return frame(entry->second);
}

void PythonLines::name_locations(Profile& profile) const {
  std::map<const PythonFunction*, FunctionId> ids;
  for (Location& location : profile.locations) {
    if (location.module != module_ || !location.lines.empty()) continue;
    // The number means nothing in another recording, and would keep sums from merging the two.
    const auto [function, line] = lines_.at(std::exchange(location.address, {}).value);
    const auto [id, is_new] = ids.try_emplace(function, profile.functions.size());
    if (is_new) {
      profile.functions.push_back({.name = function->name,
                                   .system_name = function->name,
                                   .file = function->file,
                                   .start_line = function->first_line,
                                   .module = module_,
                                   .kind = FrameKind::Python});
    }
    location.lines = {{id->second, line}};
  }
}

}  // namespace sprof
