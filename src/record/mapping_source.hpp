#pragma once

#include <sys/stat.h>

#include <memory>
#include <string>

#include "base/file_descriptor.hpp"
#include "os/procfs.hpp"
#include "symbols/binary.hpp"

// Getting at the file behind a mapping. Only root may simply follow /proc/PID/map_files.
namespace sprof {

std::string path_of(const Mapping& mapping);  // Without " (deleted)".
bool is_anonymous(const Mapping& mapping);
bool is_unlinked(const Mapping& mapping);  // Deleted, or a memory file.

struct MappingSource {
  std::string path;                // As the process sees it.
  std::shared_ptr<Binary> binary;  // Null on failure.
  struct stat status {};           // Blank unless the file itself was found.
  int error = 0;  // ENOENT if it is gone or replaced, and ENOEXEC if it is no ELF file.
};

bool is_shortage(int error_number);  // Ours, so that a later try may succeed.

// Tries the file's path, the descriptors of the process and, last, its memory.
MappingSource open_mapping_source(pid_t tid, const Mapping& mapping, const DebugSearch& search);
FileDescriptor open_mapped_file(pid_t tid, const Mapping& mapping);  // Of any format.

// Whether the process has other bytes than the file's at the start of `part`, give or take probes.
// False where its memory cannot be read, or has yet to be filled.
bool differs_in_memory(pid_t tid, const Binary& binary, LoadBias bias, RuntimeRange part);

// The same for the headers and the build id, which must be exactly alike.
bool has_other_headers(pid_t tid, const Binary& binary, LoadBias bias);

}  // namespace sprof
