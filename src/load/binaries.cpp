#include "load/binaries.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <set>

#include "arch/x86/disassembler.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/gmon/gmon.hpp"
#include "load/gmon_naming.hpp"
#include "load/renaming.hpp"

namespace sprof {
namespace {

// Go puts an id of its own, which is not hexadecimal, in its profiles.
bool has_build_id(const Module& module) {
  return !module.build_id.empty() &&
         module.build_id.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_same_build(const Binary& binary, const Module& module) {
  if (has_build_id(module)) return binary.build_id() == module.build_id;
  return file_name(binary.path()) == file_name(module.path) &&
         (module.has_file_offsets || binary.code_span() == module.code);
}

void list_function(Binary& binary, ElfRange function, uint64_t shift, Listing& listing) {
  for (ElfAddress at = function.start; at < function.end && !binary.bytes_at(at).empty();) {
    DisassembledInstruction instruction =
        disassemble(abi_of_word_size(binary.word_size()), binary.bytes_at(at), at);
    if (instruction.target != ElfAddress() && !function.contains(instruction.target)) {
      const std::vector<SourceFrame> callee =
          binary.describe(instruction.target, NameDetail::SymbolsOnly);
      instruction.text += fmt::format(" <{}>", callee.back().name);
    }
    listing.instructions.push_back(
        {{at - shift, at - shift + instruction.length}, instruction.text});
    at = at + instruction.length;
  }
}

}  // namespace

std::shared_ptr<Binary> open_binary(const std::string& path, DebugSearch search) {
  // Merely opening a pipe would take its writer away.
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return nullptr;
  FileDescriptor file = FileDescriptor::open(path, O_RDONLY);
  return file ? Binary::open(std::move(file), path, std::move(search)) : nullptr;
}

Binaries::Binaries(bool uses_debuginfod) : search_{.use_debuginfod = uses_debuginfod} {
  if (!uses_debuginfod) return;
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (servers == nullptr || *servers == '\0') {
    throw Error("--debuginfod has no server to ask; set DEBUGINFOD_URLS");
  }
  if (!has_debuginfod_client()) {
    throw Error("--debuginfod needs libdebuginfod.so.1; install elfutils' debuginfod client");
  }
}

Profile Binaries::read_gmon(const std::string& path, std::string_view bytes) {
  if (named_.empty()) return read_gmon_of_neighbour(path, bytes);
  std::string misfit;
  for (Named& named : named_) {
    try {
      Profile profile = profile_from_gmon(bytes, *named.binary);
      named.is_matched = true;
      return profile;
    } catch (const Error& error) {
      misfit = fmt::format("it does not fit {}: {}", named.binary->path(), error.what());
    }
  }
  throw Error("{}; name the very build that wrote it", misfit);
}

Profile Binaries::read_gmon_of_neighbour(const std::string& path, std::string_view bytes) {
  const auto try_with = [&](Binary& binary) -> std::optional<Profile> {
    try {
      Profile profile = profile_from_gmon(bytes, binary);
      profile.recording.notes.push_back(fmt::format("names are from {}", binary.path()));
      return profile;
    } catch (const Error&) {
      return std::nullopt;
    }
  };
  if (const std::shared_ptr<Binary> binary = find({.path = "a.out"})) {
    if (std::optional<Profile> profile = try_with(*binary)) return std::move(*profile);
  }

  std::optional<Profile> found;
  for (const auto& binary : binaries_in(path.substr(0, path.rfind('/') + 1))) {
    const bool is_copy =
        found && !binary->build_id().empty() && binary->build_id() == found->modules[0].build_id;
    std::optional<Profile> profile = is_copy ? std::nullopt : try_with(*binary);
    if (profile && found) {
      throw Error("both {} and {} fit it; name the one that wrote it: sprof report PROGRAM {}",
                  found->modules[0].path, binary->path(), path);
    }
    if (profile) found = std::move(profile);
  }
  if (found) return std::move(*found);
  check_gmon_is_whole(bytes);
  throw Error(
      "a gmon file holds no names, and no program beside it fits; name the one that wrote it: "
      "sprof report PROGRAM {}",
      path);
}

const std::vector<std::shared_ptr<Binary>>& Binaries::binaries_in(const std::string& directory) {
  const auto [entry, is_new] = by_directory_.try_emplace(directory);
  if (!is_new) return entry->second;
  std::set<std::string> names;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(directory + ".", error)) {
    names.insert(file.path().filename());
  }
  for (const std::string& name : names) {
    if (auto binary = open(directory + name)) entry->second.push_back(std::move(binary));
  }
  return entry->second;
}

std::shared_ptr<Binary> Binaries::find_named(const Module& module) const {
  for (const Named& named : named_) {
    if (is_same_build(*named.binary, module)) return named.binary;
  }
  return nullptr;
}

std::shared_ptr<Binary> Binaries::find(const Module& module) {
  if (std::shared_ptr<Binary> named = find_named(module)) return named;
  const auto [entry, is_new] = by_path_.try_emplace(module.path);
  if (is_new) entry->second = open(module.path);
  if (entry->second && is_same_build(*entry->second, module)) return entry->second;
  return fetch(module, Download::Executable);
}

std::shared_ptr<Binary> Binaries::fetch(const Module& module, Download what) {
  if (!search_.use_debuginfod || !has_build_id(module)) return nullptr;
  const auto [entry, is_new] = fetched_.try_emplace({module.build_id, what});
  if (is_new) {
    FileDescriptor file = download_by_build_id(module.build_id, what);
    if (file) entry->second = Binary::open(std::move(file), module.path, search_);
  }
  return entry->second && is_same_build(*entry->second, module) ? entry->second : nullptr;
}

std::shared_ptr<Binary> Binaries::source_of_names(const Module& module, bool has_bare_addresses) {
  // A recording's names do not change with what happens to be installed where it is reported.
  const bool may_search = search_.use_debuginfod || (module.has_file_offsets && has_bare_addresses);
  std::shared_ptr<Binary> binary = may_search ? find(module) : find_named(module);
  // A debug file does not say where the code lies in the binary's file.
  return binary || module.has_file_offsets ? binary : fetch(module, Download::DebugInfo);
}

void Binaries::match(Profile& profile) {
  for (Named& named : named_) {
    named.is_matched |=
        std::any_of(profile.modules.begin(), profile.modules.end(),
                    [&](const Module& module) { return is_same_build(*named.binary, module); });
  }
  std::vector<std::string> without_debug_data;
  for (const auto& [id, locations] : locations_without_lines(profile)) {
    const bool has_bare_addresses = std::ranges::any_of(
        locations, [&](LocationId location) { return lacks_name(profile.function_at(location)); });
    const std::shared_ptr<Binary> binary = source_of_names(profile.modules[id], has_bare_addresses);
    if (binary) rename_locations(profile, locations, *binary);
    if (search_.use_debuginfod && !(binary && binary->has_line_table()) &&
        profile.modules[id].is_file()) {
      without_debug_data.push_back(profile.module_name(id));
    }
  }
  if (without_debug_data.empty()) return;
  profile.recording.notes.push_back(
      fmt::format("debuginfod gave no debug data for {}", fmt::join(without_debug_data, ", ")));
}

void Binaries::check_all_matched() const {
  for (const Named& named : named_) {
    if (named.is_matched) continue;
    throw Error(
        "{} does not fit: no module of the profile has its build id, so it is another program or "
        "was rebuilt; leave it out, since the profile has its own names",
        named.binary->path());
  }
}

Listing Binaries::disassemble(const Module& module, const std::vector<ElfAddress>& addresses) {
  const std::shared_ptr<Binary> binary = find(module);
  if (!binary) {
    return {.problem = fmt::format("{} is missing or has another build id; name the right file "
                                   "beside the profile",
                                   module.path)};
  }
  std::map<ElfAddress, ElfAddress> functions;
  uint64_t shift = 0;
  for (const ElfAddress address : addresses) {
    const ElfAddress linked = link_time_address(*binary, module, address);
    shift = linked - address;
    if (const FunctionSymbol* function = binary->function_at(linked)) {
      functions[function->range.start] = function->range.end;
    }
  }
  Listing listing{.problem = fmt::format("{} has no code for it", binary->path())};
  for (const auto& [start, end] : functions) list_function(*binary, {start, end}, shift, listing);
  return listing;
}

}  // namespace sprof
