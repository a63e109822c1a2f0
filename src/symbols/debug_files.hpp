#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/file_descriptor.hpp"
#include "symbols/binary.hpp"
#include "symbols/elf_file.hpp"

namespace sprof {

// Finding debug data that lies outside a binary. A file of another build is never accepted.

struct DebugFile {
  std::unique_ptr<ElfFile> elf;  // Null when none was found.
  std::string path;              // In the target's view.
  std::string problem;           // Why one that may be there could not be read.
};

// Where the separate debug file of `elf`, which is at `path`, may be; in the order tried.
std::vector<std::string> debug_file_candidates(const ElfFile& elf, const std::string& path);

DebugFile find_debug_file(const ElfFile& elf, const std::string& path, const DebugSearch& search);

// The file into which dwz moved what `elf` shares with others.
DebugFile find_shared_debug_file(const ElfFile& elf, const std::string& path,
                                 const DebugSearch& search);

// The .dwp file of the binary at `path`, whose DWARF is at `debug_path`. It has no build id: each
// of its units has an id of its own.
DebugFile find_dwarf_package(const std::string& path, const std::string& debug_path,
                             const DebugSearch& search);

enum class Download { DebugInfo, Executable };
bool has_debuginfod_client();  // Whether libdebuginfod can be loaded.
// From the servers in DEBUGINFOD_URLS; closed if none has it. The caller checks the build id.
FileDescriptor download_by_build_id(const std::string& build_id, Download what);

// The symbol table that Fedora and its relatives leave, compressed, in .gnu_debugdata.
std::unique_ptr<ElfFile> read_mini_debug_info(const ElfFile& elf);

}  // namespace sprof
