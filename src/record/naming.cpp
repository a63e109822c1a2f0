#include "record/naming.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/text.hpp"

namespace sprof {
namespace {

Module describe_module(const RecordedModule& recorded) {
  Module module{
      .path = recorded.path, .code = recorded.code, .code_file_offset = recorded.code.start.value};
  if (!recorded.binary) return module;
  module.build_id = recorded.binary->build_id();
  module.word_size = recorded.binary->word_size();
  module.is_program = recorded.binary->is_program();
  for (const Segment& segment : recorded.binary->segments()) {
    if (segment.range.start == recorded.code.start) module.code_file_offset = segment.file_offset;
  }
  return module;
}

std::string read_symbol_map(const RecordedModule& module) {
  const std::string path =
      module.symbol_map_directory ? module.symbol_map : "/tmp/" + module.symbol_map;
  const int directory = module.symbol_map_directory ? module.symbol_map_directory->get() : AT_FDCWD;
  // Anyone can make a file of that name, and a link or a FIFO is no map.
  const FileDescriptor file(
      openat(directory, path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return read_all(file.get()).value_or("");
}

using Addresses = std::multimap<ElfAddress, LocationId>;

// Each line is "START SIZE NAME". Where code was replaced, the later line wins.
std::map<ElfAddress, SourceFrame> name_generated_code(const RecordedModule& module,
                                                      const Addresses& wanted) {
  std::map<ElfAddress, SourceFrame> names;
  std::istringstream lines(read_symbol_map(module));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    ElfAddress start;
    uint64_t size = 0;
    std::string name;
    if (!std::getline(fields >> std::hex >> start.value >> size >> std::ws, name, '\r')) continue;
    for (auto inside = wanted.lower_bound(start);
         inside != wanted.end() && inside->first - start < size; ++inside) {
      names[inside->first] = {.name = name, .system_name = name, .function_start = start};
    }
  }
  return names;
}

void name_module(Profile& profile, ModuleId id, const RecordedModule& module,
                 const Addresses& addresses, NameDetail detail) {
  FunctionIndex functions(profile, id);
  std::map<ElfAddress, SourceFrame> generated;
  if (!module.symbol_map.empty()) {
    generated = name_generated_code(module, addresses);
  } else if (!module.binary) {
    profile.recording.notes.push_back(fmt::format(
        "no names for {}: the file with that build id was deleted or replaced, or cannot be read",
        module.path));
  }
  const std::string unnamed =
      module.path.starts_with('[') ? module.path : fmt::format("[{}]", file_name(module.path));
  for (const auto& [address, location] : addresses) {
    std::vector<SourceFrame> frames{{.name = unnamed, .system_name = unnamed}};
    if (module.binary) frames = module.binary->describe(address, detail);
    if (const auto named = generated.find(address); named != generated.end()) {
      frames = {named->second};
    }
    profile.locations[location].lines = functions.lines_of(std::move(frames));
  }
  if (module.binary && module.binary->was_overwritten()) {
    profile.recording.notes.push_back(fmt::format(
        "{} was overwritten during the recording, so some of its names or lines are missing",
        module.path));
  }
}

}  // namespace

std::vector<SourceLine> FunctionIndex::lines_of(std::vector<SourceFrame> frames) {
  std::vector<SourceLine> lines;
  for (SourceFrame& frame : frames) {
    const auto [entry, is_new] =
        ids_.try_emplace({frame.function_start, frame.name, frame.file},
                         static_cast<FunctionId>(profile_.functions.size()));
    if (is_new) {
      profile_.functions.push_back({std::move(frame.name), std::move(frame.system_name),
                                    std::move(frame.file), frame.start_line, module_,
                                    frame.function_start});
    }
    lines.push_back({entry->second, frame.line});
  }
  return lines;
}

void name_profile(Profile& profile, const ModuleTable& modules, NameDetail detail) {
  for (const RecordedModule& module : modules.modules()) {
    profile.modules.push_back(describe_module(module));
  }
  std::map<ModuleId, Addresses> unnamed;
  for (LocationId id = 0; id < profile.locations.size(); ++id) {
    const Location& location = profile.locations[id];
    if (location.lines.empty()) unnamed[location.module].emplace(location.address, id);
  }
  for (const auto& [id, addresses] : unnamed) {
    name_module(profile, id, modules.modules()[id], addresses, detail);
  }
}

}  // namespace sprof
