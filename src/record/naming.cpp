#include "record/naming.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "record/mapping_source.hpp"
#include "unwind/function_bounds.hpp"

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

std::string why_unnamed(const RecordedModule& module) {
  if (module.error == ENOENT)
    return "the file was deleted or replaced, and its process had ended or unloaded it";
  if (module.error == ENOEXEC) return "it is not an x86 ELF file";
  return "it could not be read: " + errno_text(module.error);
}

void describe_shortcomings(const RecordedModule& module, std::vector<std::string>& notes) {
  if (!module.binary) {
    if (!module.symbol_map.empty()) return;
    notes.push_back(fmt::format("no names for {}: {}", module.path, why_unnamed(module)));
    return;
  }
  if (module.binary->was_overwritten()) {
    notes.push_back(fmt::format(
        "{} was overwritten during the recording, so some of its names or lines are missing",
        module.path));
  }
  if (module.binary->is_loaded_image() && !module.binary->has_symbol_table()) {
    notes.push_back(fmt::format(
        "{} was read from the process's memory, which has only the exported names and no lines; "
        "only root can open a file that was deleted and closed",
        module.path));
  }
  for (const std::string& problem : module.binary->problems()) {
    notes.push_back(fmt::format("{}: {}", module.path, problem));
  }
}

// Returns the names that stand for several merged functions.
std::set<std::string> name_module(Profile& profile, ModuleId id, const RecordedModule& module,
                                  const Addresses& addresses, NameDetail detail) {
  FunctionIndex functions(profile, id);
  std::map<ElfAddress, SourceFrame> generated;
  if (!module.symbol_map.empty()) generated = name_generated_code(module, addresses);
  std::set<std::string> merged;
  const std::string unnamed =
      module.path.starts_with('[') ? module.path : fmt::format("[{}]", file_name(module.path));
  for (const auto& [address, location] : addresses) {
    std::vector<SourceFrame> frames{{.name = unnamed, .system_name = unnamed}};
    if (module.binary) {
      function_start(*module.binary, address);  // So that describe() knows of any guess.
      frames = module.binary->describe(address, detail);
    }
    if (frames.back().is_merged) merged.insert(frames.back().name);
    if (const auto named = generated.find(address); named != generated.end()) {
      frames = {named->second};
    }
    profile.locations[location].lines = functions.lines_of(std::move(frames));
  }
  return merged;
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
  std::vector<std::string>& notes = profile.recording.notes;
  std::set<std::string> merged;
  for (ModuleId id = 0; id < modules.modules().size(); ++id) {
    const RecordedModule& module = modules.modules()[id];
    const auto addresses = unnamed.find(id);
    if (addresses != unnamed.end()) {
      merged.merge(name_module(profile, id, module, addresses->second, detail));
    }
    // A file that could not be opened could not be probed either.
    if (addresses != unnamed.end() || is_shortage(module.error))
      describe_shortcomings(module, notes);
  }
  if (!merged.empty()) {
    notes.push_back(fmt::format(
        "a name such as '{}' is identical functions that the compiler or linker merged, so their "
        "calls and time cannot be told apart; -fno-ipa-icf and -Wl,--icf=none keep them separate",
        *std::ranges::min_element(merged, {}, &std::string::size)));
  }
  std::ranges::copy(modules.notes(), std::back_inserter(notes));
}

}  // namespace sprof
