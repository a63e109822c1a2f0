#include "load/renaming.hpp"

#include "base/progress.hpp"
#include "record/naming.hpp"

namespace sprof {

std::map<ModuleId, std::vector<LocationId>> locations_without_lines(const Profile& profile) {
  std::map<ModuleId, std::vector<LocationId>> found;
  for (LocationId id = 0; id < profile.locations.size(); ++id) {
    const Location& location = profile.locations[id];
    if (location.module == kNoModule) continue;
    if (profile.modules[location.module].kind != FrameKind::Native) continue;
    if (location.lines.size() == 1 && location.lines[0].line == 0) {
      found[location.module].push_back(id);
    }
  }
  return found;
}

bool lacks_name(const Function& function) {
  return function.name.find("+0x") != std::string::npos || function.name.starts_with('[');
}

void rename_locations(Profile& profile, const std::vector<LocationId>& locations, Binary& binary) {
  const ModuleId module = profile.locations[locations.front()].module;
  FunctionIndex index(profile, module);
  Progress progress("reading the debug data of " + profile.module_name(module), locations.size());
  for (const LocationId id : locations) {
    progress.step();
    const ElfAddress address =
        link_time_address(binary, profile.modules[module], profile.locations[id].address);
    std::vector<SourceFrame> frames = binary.describe(address, NameDetail::LinesAndInlines);
    const Function& known = profile.function_at(id);
    if (!lacks_name(known)) {
      if (frames.front().line == 0) continue;
      // It may be the alias that the user asked to count, and its other addresses must stay with
      // it.
      frames.back().name = known.name;
      frames.back().system_name = known.system_name;
      frames.back().function_start = known.start;
    }
    profile.locations[id].lines = index.lines_of(std::move(frames));
  }
}

ElfAddress link_time_address(const Binary& binary, const Module& module, ElfAddress address) {
  if (!module.has_file_offsets) return address;
  for (const Segment& segment : binary.segments()) {
    const uint64_t offset = address.value - segment.file_offset;
    if (segment.executable && offset < segment.range.size()) return segment.range.start + offset;
  }
  return address;
}

}  // namespace sprof
