#include "symbols/debug_files.hpp"

#include <dlfcn.h>
#include <libdeflate.h>
#include <lzma.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <functional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace sprof {
namespace {

constexpr const char* kDebugDirectory = "/usr/lib/debug";
constexpr size_t kLargestMiniDebugInfo = 512 << 20;

std::string directory_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

std::string path_of_build_id(const std::string& id) {
  return std::string(kDebugDirectory) + "/.build-id/" + id.substr(0, 2) + "/" + id.substr(2) +
         ".debug";
}

// A directory that we may not search, such as the target's root, says nothing of what is in it.
bool hides_a_file(const std::string& path, int error_number) {
  if (error_number == EACCES || error_number == EPERM) return access(path.c_str(), F_OK) == 0;
  return error_number != ENOENT && error_number != ENOTDIR && error_number != ESRCH &&
         error_number != ENAMETOOLONG && error_number != ENOEXEC;
}

DebugFile first_accepted(const std::vector<std::string>& candidates, const DebugSearch& search,
                         const std::function<bool(const ElfFile&)>& accept) {
  DebugFile none;
  for (const std::string& root : {search.root, std::string()}) {
    for (const std::string& path : candidates) {
      const std::string reachable = path.starts_with('/') ? root + path : path;
      std::unique_ptr<ElfFile> elf = ElfFile::open(reachable);
      const int error_number = errno;
      if (elf && accept(*elf)) return {std::move(elf), path};
      if (!elf && none.problem.empty() && hides_a_file(reachable, error_number)) {
        none.problem = fmt::format("its debug data could not be read from {}: {}", path,
                                   errno_text(error_number));
      }
    }
    if (root.empty()) break;
  }
  return none;
}

// Loaded only when needed: with libcurl, it would double the start-up time of every run.
void* debuginfod_library() {
  static void* const library = dlopen("libdebuginfod.so.1", RTLD_NOW);
  return library;
}

DebugFile download(const std::string& build_id) {
  const FileDescriptor file = download_by_build_id(build_id, Download::DebugInfo);
  std::unique_ptr<ElfFile> elf = ElfFile::from_mapping(MappedFile::map(file.get(), ""));
  if (!elf || elf->build_id() != build_id) return {};
  return {std::move(elf), ""};
}

// .gnu_debuglink is a file name, padding, and the CRC of that file.
bool matches_debug_link(const ElfFile& elf, const ElfFile& candidate) {
  const ElfSection* link = elf.section(".gnu_debuglink");
  uint32_t expected = 0;
  if (link == nullptr || link->bytes.size() < sizeof expected) return false;
  std::memcpy(&expected, link->bytes.end() - sizeof expected, sizeof expected);
  return libdeflate_crc32(0, candidate.bytes().data(), candidate.bytes().size()) == expected;
}

}  // namespace

std::vector<std::string> debug_file_candidates(const ElfFile& elf, const std::string& path) {
  std::vector<std::string> candidates;
  if (!elf.build_id().empty()) candidates.push_back(path_of_build_id(elf.build_id()));
  const ElfSection* link = elf.section(".gnu_debuglink");
  if (link == nullptr && elf.build_id().empty()) return candidates;
  const std::string name = link != nullptr ? std::string(string_at(link->bytes, 0))
                                           : std::string(file_name(path)) + ".debug";
  const std::string directory = directory_of(path);
  candidates.push_back(directory + "/" + name);
  candidates.push_back(directory + "/.debug/" + name);
  if (directory.starts_with('/')) candidates.push_back(kDebugDirectory + directory + "/" + name);
  return candidates;
}

DebugFile find_debug_file(const ElfFile& elf, const std::string& path, const DebugSearch& search) {
  const auto belongs = [&](const ElfFile& candidate) {
    const bool adds_something =
        candidate.debug_section("info") != nullptr ||
        (candidate.section(".symtab") != nullptr && elf.section(".symtab") == nullptr);
    if (!adds_something) return false;
    if (elf.build_id().empty() || candidate.build_id().empty()) {
      return matches_debug_link(elf, candidate);
    }
    return candidate.build_id() == elf.build_id();
  };
  DebugFile found = first_accepted(debug_file_candidates(elf, path), search, belongs);
  return found.elf || !search.use_debuginfod ? std::move(found) : download(elf.build_id());
}

DebugFile find_shared_debug_file(const ElfFile& elf, const std::string& path,
                                 const DebugSearch& search) {
  const ElfSection* link = elf.section(".gnu_debugaltlink");
  if (link == nullptr) return {};
  const std::string name(string_at(link->bytes, 0));
  if (name.size() + 1 >= link->bytes.size()) return {};
  const std::string_view raw_id = link->bytes.substr(name.size() + 1);
  const std::string id = build_id_text(raw_id.data(), raw_id.size());
  const std::vector<std::string> candidates = {
      name.starts_with('/') ? name : directory_of(path) + "/" + name, path_of_build_id(id),
      directory_of(path) + "/" + std::string(file_name(name))};
  DebugFile found = first_accepted(
      candidates, search, [&](const ElfFile& candidate) { return candidate.build_id() == id; });
  return found.elf || !search.use_debuginfod ? std::move(found) : download(id);
}

DebugFile find_dwarf_package(const std::string& path, const std::string& debug_path,
                             const DebugSearch& search) {
  const std::string name = std::string(file_name(path)) + ".dwp";
  const std::vector<std::string> candidates = {
      path + ".dwp", debug_path + ".dwp", directory_of(debug_path) + "/" + name,
      kDebugDirectory + path + ".dwp", std::string(kDebugDirectory) + "/" + name};
  return first_accepted(candidates, search, [](const ElfFile&) { return true; });
}

bool has_debuginfod_client() {
  return debuginfod_library() != nullptr;
}

FileDescriptor download_by_build_id(const std::string& build_id, Download what) {
  void* const library = debuginfod_library();
  if (library == nullptr || build_id.empty()) return {};
  const auto begin = reinterpret_cast<void* (*)()>(dlsym(library, "debuginfod_begin"));
  const auto end = reinterpret_cast<void (*)(void*)>(dlsym(library, "debuginfod_end"));
  const auto find = reinterpret_cast<int (*)(void*, const char*, int, char**)>(
      dlsym(library, what == Download::Executable ? "debuginfod_find_executable"
                                                  : "debuginfod_find_debuginfo"));
  void* client = begin();
  if (client == nullptr) return {};
  const int descriptor = find(client, build_id.c_str(), 0, nullptr);
  end(client);
  return descriptor >= 0 ? FileDescriptor(descriptor) : FileDescriptor();
}

std::unique_ptr<ElfFile> read_mini_debug_info(const ElfFile& elf) {
  const ElfSection* section = elf.section(".gnu_debugdata");
  if (section == nullptr) return nullptr;
  // Only the pages that the decoder fills take memory.
  const std::unique_ptr<MappedFile> buffer = MappedFile::allocate(kLargestMiniDebugInfo);
  if (!buffer) return nullptr;
  uint64_t memory_limit = kLargestMiniDebugInfo;
  size_t consumed = 0;
  size_t produced = 0;
  const lzma_ret result = lzma_stream_buffer_decode(
      &memory_limit, 0, nullptr, reinterpret_cast<const uint8_t*>(section->bytes.data()), &consumed,
      section->bytes.size(), reinterpret_cast<uint8_t*>(buffer->bytes().data()), &produced,
      buffer->bytes().size());
  return result == LZMA_OK ? ElfFile::from_image({buffer->bytes().data(), produced}) : nullptr;
}

}  // namespace sprof
