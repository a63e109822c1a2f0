#include "profile/naming/spellings.hpp"

#include "languages/openmp.hpp"
#include "profile/jit/jit_names.hpp"
#include "profile/names.hpp"

namespace sprof {

std::set<std::string> spellings_of(const CallGraph::Node& node) {
  std::set<std::string> names = {node.name, node.plain_name, node.full_name, node.system_name,
                                 node.inlined_name};
  for (const std::string_view part : merged_names(node.full_name)) {
    names.insert({std::string(part), short_name(part)});
  }
  for (const std::string_view part : merged_names(node.source.text)) {
    names.emplace(part);
    if (node.source.language == Language::Rust) names.insert(short_name(part));
    if (node.source.language == Language::Fortran) names.emplace(part.substr(part.rfind(':') + 1));
    if (const auto region = openmp::region_named(part)) {
      names.insert({std::string(region->function), short_name(region->function)});
    }
  }
  if (node.kind == FrameKind::Jit) {
    if (const auto script = script_function_named(node.full_name)) names.emplace(script->name);
  }
  names.erase("");
  return names;
}

}  // namespace sprof
