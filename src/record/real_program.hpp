#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <string>

#include "unwind/code_map.hpp"

// After `ld.so PROGRAM`, the kernel takes the loader for the program. These look past it.
namespace sprof {

// The file that a command is there to run: `path` itself, unless that is a loader. `words` begins
// with the command's name.
std::string program_of_command(const std::string& path, std::span<const std::string> words);

// The same for a process, from its exec on; a path that we can open.
std::string program_of_process(pid_t tid);

// Null if none is mapped, or it could not be read.
std::shared_ptr<Binary> program_among(const CodeMap& code);

}  // namespace sprof
