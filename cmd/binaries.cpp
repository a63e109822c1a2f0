#include "cmd/binaries.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "arch/x86/disassembler.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "cmd/gmon_naming.hpp"
#include "formats/gmon.hpp"
#include "record/naming.hpp"

namespace sprof {
namespace {

bool is_same_build(const Binary& binary, const Module& module) {
  // Go puts an id of its own, which is not hexadecimal, in its profiles.
  const bool has_id = !module.build_id.empty() &&
                      module.build_id.find_first_not_of("0123456789abcdef") == std::string::npos;
  return has_id ? binary.build_id() == module.build_id
                : file_name(binary.path()) == file_name(module.path);
}

ElfAddress link_time_address(const Binary& binary, const Module& module, ElfAddress address) {
  if (!module.has_file_offsets) return address;
  for (const Segment& segment : binary.segments()) {
    const uint64_t offset = address.value - segment.file_offset;
    if (segment.executable && offset < segment.range.size()) return segment.range.start + offset;
  }
  return address;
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

std::shared_ptr<Binary> open_binary(const std::string& path) {
  // Merely opening a pipe would take its writer away.
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return nullptr;
  FileDescriptor file = FileDescriptor::open(path, O_RDONLY);
  return file ? Binary::open(std::move(file), path) : nullptr;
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
    if (auto binary = open_binary(directory + name)) entry->second.push_back(std::move(binary));
  }
  return entry->second;
}

std::shared_ptr<Binary> Binaries::find(const Module& module) {
  for (const Named& named : named_) {
    if (is_same_build(*named.binary, module)) return named.binary;
  }
  const auto [entry, is_new] = by_path_.try_emplace(module.path);
  if (is_new) entry->second = open_binary(module.path);
  return entry->second && is_same_build(*entry->second, module) ? entry->second : nullptr;
}

void Binaries::match(Profile& profile) {
  for (Named& named : named_) {
    named.is_matched |=
        std::any_of(profile.modules.begin(), profile.modules.end(),
                    [&](const Module& module) { return is_same_build(*named.binary, module); });
  }
  std::map<ModuleId, FunctionIndex> indexes;
  for (LocationId id = 0; id < profile.locations.size(); ++id) {
    Location& location = profile.locations[id];
    if (location.module == kNoModule) continue;
    const Module& module = profile.modules[location.module];
    const Function& function = profile.function_at(id);
    const bool is_bare =
        function.system_name.empty() && function.name.find("+0x") != std::string::npos;
    const std::shared_ptr<Binary> binary =
        module.has_file_offsets && is_bare ? find(module) : nullptr;
    if (!binary) continue;
    FunctionIndex& index =
        indexes.try_emplace(location.module, profile, location.module).first->second;
    location.lines = index.lines_of(binary->describe(
        link_time_address(*binary, module, location.address), NameDetail::LinesAndInlines));
  }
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
