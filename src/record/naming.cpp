#include "record/naming.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "profile/kernel_frames.hpp"
#include "record/jit/jit_naming.hpp"
#include "record/mapping_source.hpp"
#include "record/names/kernel_names.hpp"
#include "unwind/function_bounds.hpp"

namespace sprof {
namespace {

Module describe_module(const RecordedModule& recorded) {
  Module module{.path = recorded.path,
                .code = recorded.code,
                .code_file_offset = recorded.code.start.value,
                .kind = recorded.kind};
  if (!recorded.binary) return module;
  module.build_id = recorded.binary->build_id();
  module.word_size = recorded.binary->word_size();
  module.is_program = recorded.binary->is_program();
  for (const Segment& segment : recorded.binary->segments()) {
    if (segment.range.start == recorded.code.start) module.code_file_offset = segment.file_offset;
  }
  return module;
}

std::string why_unnamed(const RecordedModule& module) {
  if (module.error == ENOENT)
    return "the file was deleted or replaced, and its process had ended or unloaded it";
  if (module.error == ENOEXEC) return "it is not an x86 ELF file";
  return "it could not be read: " + errno_text(module.error);
}

void describe_shortcomings(const RecordedModule& module, std::vector<std::string>& notes) {
  if (!module.binary) {
    if (module.kind != FrameKind::Native) return;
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

std::vector<SourceFrame> name_native_code(Binary& binary, ElfAddress address, NameDetail detail) {
  function_start(binary, address);  // So that describe() knows of any guess.
  return binary.describe(address, detail);
}

// For the kinds whose source of names is a list, which is read once, beside the other modules.
std::future<Names> listed_names(const RecordedModule& module, const Addresses& addresses,
                                NameDetail detail) {
  // The kernel takes tens of milliseconds to list its symbols, which is too much for every
  // checkpoint.
  if (module.kind != FrameKind::Kernel || detail != NameDetail::LinesAndInlines) return {};
  return std::async(std::launch::async | std::launch::deferred, [&addresses] {
    return name_kernel_code(read_file("/proc/kallsyms").value_or(""), addresses);
  });
}

// Profiles are passed around, and must not give away where this boot has put the kernel. Without
// names, one frame says as much as many.
void finish_kernel_frames(Profile& profile, const Addresses& addresses, bool lacks_names) {
  for (const auto& [address, location] : addresses) profile.locations[location].address = {};
  if (!lacks_names) return;
  for (Sample& sample : profile.samples) {
    const StackId user_part = user_part_of(profile, sample.stack);
    if (user_part == sample.stack) continue;
    sample.stack = profile.stacks.push(user_part, addresses.begin()->second);
  }
}

// Returns the names that stand for several merged functions.
std::set<std::string> name_module(Profile& profile, ModuleId id, const RecordedModule& module,
                                  const Addresses& addresses, const Names& listed,
                                  NameDetail detail) {
  FunctionIndex functions(profile, id);
  std::set<std::string> merged;
  const std::string unnamed =
      profile.modules[id].is_file() ? fmt::format("[{}]", file_name(module.path)) : module.path;
  Progress progress(fmt::format("reading the debug data of {}", file_name(module.path)),
                    addresses.size());
  for (const auto& [address, location] : addresses) {
    progress.step();
    std::vector<SourceFrame> frames{{.name = unnamed, .system_name = unnamed}};
    if (module.binary) frames = name_native_code(*module.binary, address, detail);
    if (const auto named = listed.find(address); named != listed.end()) frames = named->second;
    if (frames.back().is_merged) merged.insert(frames.back().name);
    profile.locations[location].lines = functions.lines_of(std::move(frames));
  }
  if (module.kind == FrameKind::Kernel) finish_kernel_frames(profile, addresses, listed.empty());
  return merged;
}

}  // namespace

std::vector<SourceLine> FunctionIndex::lines_of(std::vector<SourceFrame> frames) {
  std::vector<SourceLine> lines;
  for (SourceFrame& frame : frames) {
    const auto [entry, is_new] =
        ids_.try_emplace({frame.function_start, frame.name, frame.source_name, frame.file},
                         static_cast<FunctionId>(profile_.functions.size()));
    if (!is_new) {
      // A cold part comes first in the file, but its symbol is not the function's.
      std::string& symbol = profile_.functions[entry->second].system_name;
      if (symbol.starts_with(frame.system_name + '.')) symbol = std::move(frame.system_name);
    } else {
      profile_.functions.push_back({std::move(frame.name), std::move(frame.system_name),
                                    std::move(frame.file), frame.start_line, module_,
                                    frame.function_start, profile_.modules[module_].kind,
                                    Marker::None, std::move(frame.source_name)});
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
  name_generated_code(profile, modules, unnamed);
  std::vector<std::string>& notes = profile.recording.notes;
  std::set<std::string> merged;
  std::map<ModuleId, std::future<Names>> lists;
  for (const auto& [id, addresses] : unnamed) {
    if (id >= modules.modules().size()) continue;
    auto list = listed_names(modules.modules()[id], addresses, detail);
    if (list.valid()) lists.emplace(id, std::move(list));
  }
  for (ModuleId id = 0; id < modules.modules().size(); ++id) {
    const RecordedModule& module = modules.modules()[id];
    const auto addresses = unnamed.find(id);
    if (addresses != unnamed.end() && !lists.contains(id)) {
      merged.merge(name_module(profile, id, module, addresses->second, {}, detail));
    }
    // A file that could not be opened could not be probed either.
    if (addresses != unnamed.end() || is_shortage(module.error))
      describe_shortcomings(module, notes);
  }
  for (auto& [id, list] : lists) {
    name_module(profile, id, modules.modules()[id], unnamed[id], list.get(), detail);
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
