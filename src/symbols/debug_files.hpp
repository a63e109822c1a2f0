#pragma once

#include <memory>
#include <string>
#include <vector>

#include "symbols/binary.hpp"
#include "symbols/elf_file.hpp"

namespace sprof {

// Finding debug data that lies outside a binary. A file of another build is never accepted.

struct DebugFile {
  std::unique_ptr<ElfFile> elf;  // Null when none was found.
  std::string path;              // In the target's view.
};

// Where the separate debug file of `elf`, which is at `path`, may be; in the order tried.
std::vector<std::string> debug_file_candidates(const ElfFile& elf, const std::string& path);

DebugFile find_debug_file(const ElfFile& elf, const std::string& path, const DebugSearch& search);

// The file into which dwz moved what `elf` shares with others.
DebugFile find_shared_debug_file(const ElfFile& elf, const std::string& path,
                                 const DebugSearch& search);

// The symbol table that Fedora and its relatives leave, compressed, in .gnu_debugdata.
std::unique_ptr<ElfFile> read_mini_debug_info(const ElfFile& elf);

}  // namespace sprof
